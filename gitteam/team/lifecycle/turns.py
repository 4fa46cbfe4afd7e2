"""Recording how a teammate's or a sub-lead's turn at a task ended."""

from typing import Any

from gitteam.board.board import Board
from gitteam.board.task import Decision, Task, YesOrNo
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.team.lifecycle import rounds
from gitteam.team.lifecycle.claims import apply_to_claim, park_with_changes

_DEALT_WITH: dict[str, Any] = {"feedback": "", "merge": None, "reason": ""}


def submit(board: Board, task: Task, commit: str, message: str, answer: str = "") -> Task:
    """Put a commit in review. A person's decision on the task holds only for the same commit."""
    return apply_to_claim(
        board,
        task,
        "submit",
        submission=commit,
        summary=message,
        answer=answer,
        base=task.merge or task.base,
        rounds=rounds.after_submission(task, commit),
        decision=task.decision if commit == task.submission else None,
        **_DEALT_WITH,
    )


def resubmit(board: Board, task: Task) -> Task:
    """Put the same commit back in review, after its teammate has only read mail."""
    return apply_to_claim(board, task, "submit")


def remind(board: Board, task: Task, text: str) -> Task:
    """Start the task's next turn with `text`. No round is counted."""
    return apply_to_claim(board, task, "edit", feedback=text)


def start_afresh(board: Board, task: Task) -> Task:
    """Give a task a new conversation, because files that the old one wrote are lost."""
    warning = "Some or all of the earlier work on this task was lost. See what the files hold."
    return apply_to_claim(
        board,
        task,
        "edit",
        conversation=task.conversation + 1,
        submission=None,
        summary="",
        feedback=f"{warning}\n\n{task.feedback.removeprefix(warning).strip()}".strip(),
    )


def report(board: Board, task: Task, text: str, outcome: YesOrNo | None = None) -> Task:
    """Complete a task that lands no commit: research, or a task that was split into children."""
    changes = {"summary": text, "rounds": rounds.one_more(task), "decision": None, **_DEALT_WITH}
    return apply_to_claim(board, task, "report", None, outcome=outcome, **changes)


def reopen_report(board: Board, task: Task, feedback: str, config: Config, by: str) -> Task:
    """Make a task whose report falls short pending again."""
    if rounds.used_up(task.rounds, config):
        raise GitteamError(f"Task {task.id} has used its rounds.", "Work with its report.")
    return apply_to_claim(board, task, "reopen", by=by, feedback=feedback)


def wait_for_children(board: Board, task: Task) -> Task:
    """Release a task that was split. It is ready again once its children are finished."""
    return apply_to_claim(board, task, "release", feedback="")


def ask(board: Board, task: Task, decision: Decision, config: Config, *, attended: bool) -> Task:
    """Record a question or a plan that waits for a reply.

    The task parks if a plan has no round left, or if no person is there to answer a question.
    """
    if decision.kind == "plan" and rounds.used_up(task.rounds, config):
        return park_with_changes(board, task, "Its plans used up its rounds.", decision=decision)
    if decision.kind == "question" and not attended:
        return park_with_changes(board, task, f"It asks: {decision.text}", decision=decision)
    return apply_to_claim(board, task, "edit", decision=decision, rounds=rounds.after_asking(task))


def hand_off(
    board: Board, task: Task, role: str, summary: str, config: Config, *, plan_first: bool
) -> Task:
    """Release a task to another role, or park it if the handoff is its last round."""
    changes: dict[str, Any] = {
        "role": role,
        "assignee": None,
        "submission": None,
        "conversation": task.conversation + 1,
        "rounds": rounds.one_more(task),
        "feedback": f"{task.owner} handed this to you:\n{summary}\n\n{task.feedback}".strip(),
        "plan_first": task.plan_first or plan_first,
    }
    if rounds.used_up(changes["rounds"], config):
        reason = "Handoffs used up its rounds (`max_rounds`)."
        return park_with_changes(board, task, reason, **changes)
    return apply_to_claim(board, task, "release", **changes)
