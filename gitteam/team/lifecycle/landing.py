"""Recording a submission's way through the gate."""

from dataclasses import dataclass
from typing import Any

from gitteam.board.board import Board
from gitteam.board.remarks import Remark
from gitteam.board.task import Decision, Landing, Task
from gitteam.board.transitions import Action
from gitteam.config import USER, Config
from gitteam.errors import Refused
from gitteam.team.lifecycle import rounds
from gitteam.team.lifecycle.claims import apply_to_claim, claim_for_person, park_with_changes
from gitteam.team.lifecycle.schedule import CLAIMED

_MAX_STORED_FILES = 200


@dataclass(frozen=True)
class Feedback:
    """Why the gate sent a change back, and what its author starts the next try with."""

    text: str
    merge: str | None
    fresh_conversation: bool
    is_conflict: bool = False
    """Nothing but a conflict stands in the way."""
    conflicted: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class BranchSubmission:
    """A commit that a person wants landed."""

    task_id: str
    commit: str
    message: str
    base: str | None = None
    own_task: bool = True
    """The task exists only to carry this commit, so it is cancelled if the commit fails."""
    order: str = ""
    """What the person ordered, such as a revert. The reviewer gets it as their word."""


def submit_branch(board: Board, branch: BranchSubmission) -> Task:
    """Put a person's commit in review, under a new task if need be. Its rounds have no cap."""
    title, _, body = branch.message.partition("\n")
    task = board.tasks().get(branch.task_id)
    # The task is pending for a moment. `claimed_by` keeps a waiting run from taking it then.
    new = Task(id=branch.task_id, title=title, body=body, claimed_by="person")
    task = task or board.add(new)[0]
    if task.claimed_by == "run" and task.status in CLAIMED:
        fix = f"`gitteam task release {task.id}` frees it."
        raise Refused(f"{task.owner} has task {task.id}.", fix)
    if task.status == "in_review" and task.submission == branch.commit:
        return task
    by = task.owner if task.claimed_by == "person" and task.owner else USER
    if task.status in ("cancelled", "parked"):
        task = board.apply(task.id, "retry", by=by, claimed_by="person")
    if task.status == "in_review":
        task = board.apply(task.id, "send_back", by=by)
    if task.status != "in_progress":
        task = claim_for_person(board, task.id, by)
    # With a fixed id, the same order given again calls for no new review.
    order = Remark(kind="order", text=branch.order, id=f"order:{branch.commit}")
    return board.apply(
        task.id,
        "submit",
        by=by,
        remarks=[order] if branch.order else [],
        title=title if branch.own_task else task.title,
        body=body if branch.own_task else task.body,
        feedback="",
        reason="",
        decision=None,
        landing=None,
        submission=branch.commit,
        base=branch.base or task.base,
        summary=branch.message,
        answer="",
        rounds=rounds.one_more(task),
    )


def reject_branch(
    board: Board, task: Task, branch: BranchSubmission, reason: str, feedback: Feedback | None
) -> Task:
    """Record that a person's commit did not land."""
    action: Action = "cancel" if branch.own_task else "send_back"
    changes = _changes_for(task, feedback) if feedback else {}
    return apply_to_claim(board, task, action, reason=reason, **changes)


def record_proof(board: Board, task: Task, landing: Landing) -> Task:
    """Store the commit that is about to land, with its CI result and verdict."""
    return _record(board, task, landing=landing, reason="")


def hold(board: Board, task: Task, reason: str) -> Task:
    """Store why a change cannot land yet."""
    return _record(board, task, reason=reason)


def hold_for_approval(board: Board, task: Task, reason: str) -> Task:
    decision = Decision(kind="change", text=reason, subject=task.submission or "")
    return _record(board, task, decision=decision)


def send_back(board: Board, task: Task, feedback: Feedback, config: Config) -> Task:
    """Return a change to its teammate.

    The task parks instead if it is at a cap, or if a person rejected it without saying why.
    """
    changes = _changes_for(task, feedback)
    if why := rounds.why_capped(task, config, is_conflict=feedback.is_conflict):
        return park_with_changes(board, task, f"{why} Last:\n{feedback.text}", **changes)
    if task.decision and task.decision.granted is False and not task.decision.reply:
        return park_with_changes(board, task, feedback.text, **changes)
    return apply_to_claim(board, task, "send_back", reason="", **changes)


def recall(board: Board, task: Task) -> Task:
    """Take a change out of review with no feedback, so that its teammate can read new mail."""
    decision = None if task.awaits_decision else task.decision
    return apply_to_claim(board, task, "send_back", reason="", decision=decision)


def drop_submission(board: Board, task: Task) -> Task:
    """Forget a submitted commit that git cannot read, so that the work is submitted again."""
    action: Action = "send_back" if task.status == "in_review" else "edit"
    return apply_to_claim(board, task, action, by=USER, submission=None, landing=None)


def complete(board: Board, task: Task, landing: Landing) -> Task:
    """Complete a task whose commit is on the target."""
    return apply_to_claim(board, task, "complete", landing=landing, reason="")


def _record(board: Board, task: Task, **changes: Any) -> Task:
    """Change a task in review, unless another commit has been submitted for it meanwhile."""
    return apply_to_claim(
        board, task, "record", check=lambda now: now.submission == task.submission, **changes
    )


def _changes_for(task: Task, feedback: Feedback) -> dict[str, Any]:
    changes = {
        "feedback": feedback.text,
        "merge": feedback.merge,
        "landing": None,
        "conflicts": task.conflicts + 1 if feedback.is_conflict else 0,
        "conflicted": feedback.conflicted[:_MAX_STORED_FILES],
    }
    if feedback.fresh_conversation:
        # The approach is given up, and with it the commit message that describes it.
        return {**changes, "decision": None, "conversation": task.conversation + 1, "summary": ""}
    return {**changes, "decision": None}
