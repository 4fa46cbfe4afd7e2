"""Recording what happens to a task in its pull request."""

from dataclasses import dataclass, replace
from typing import Any

from gitteam.board.board import Board
from gitteam.board.remarks import Remark
from gitteam.board.task import Landing, Pull, Task
from gitteam.config import Config
from gitteam.team.lifecycle import rounds
from gitteam.team.lifecycle.claims import apply_to_claim, park_with_changes

_NO_CONFLICT: dict[str, Any] = {"conflicts": 0, "conflicted": ()}


@dataclass(frozen=True, kw_only=True)
class ChangeRequest:
    """What a pull request asks of a task's teammate."""

    text: str
    comments: tuple[Remark, ...] = ()
    """The id of each is its comment's key."""
    remarks: tuple[Remark, ...] = ()
    """These were said elsewhere, and get no reply."""
    checks: tuple[str, ...] = ()
    merge: str | None = None
    start: str | None = None
    """A completed task goes on from this commit."""

    @property
    def is_conflict(self) -> bool:
        """Tell whether it asks for nothing but a merge."""
        return bool(self.merge) and not (self.comments or self.remarks or self.checks)


def record_push(board: Board, task: Task, pull: Pull, reason: str) -> Task:
    """Store that the submission is in a pull request, where it waits to be merged."""
    return apply_to_claim(
        board,
        task,
        "record",
        check=lambda now: now.submission == task.submission,
        pull=pull,
        reason=reason,
        **_NO_CONFLICT,
    )


def complete_in_pull(board: Board, task: Task, landing: Landing, pull: Pull) -> Task:
    changes = {"landing": landing, "pull": pull, "reason": "", **_NO_CONFLICT}
    return apply_to_claim(board, task, "complete", **changes)


def update_pull(board: Board, task: Task, /, **changes: Any) -> Task:
    assert task.pull
    pull = replace(task.pull, **changes)
    return apply_to_claim(board, task, "follow", check=lambda now: now.pull == task.pull, pull=pull)


def request_changes(board: Board, task: Task, request: ChangeRequest, config: Config) -> Task:
    """Return a task to its teammate, or park it if it has no round left.

    The same commit records the request as handled, so a kill neither loses nor repeats it.
    """
    assert task.pull
    keys = tuple(remark.id for remark in request.comments)
    pull = replace(
        task.pull,
        handled=(*task.pull.handled, *keys, *request.checks),
        unanswered=(*task.pull.unanswered, *keys),
        reopened=task.pull.reopened or task.status == "completed",
    )
    changes: dict[str, Any] = {
        "remarks": request.comments + request.remarks,
        "pull": pull,
        "feedback": request.text,
        "merge": request.merge,
        "landing": None,
        "decision": None,
        "conflicts": task.conflicts + 1 if request.is_conflict else 0,
    }
    if task.status == "completed":
        changes |= {"base": request.start, "submission": None}
    if why := rounds.why_capped(task, config, is_conflict=request.is_conflict):
        reason = f"{why} Now:\n{request.text}"
        if task.status == "completed":
            return apply_to_claim(board, task, "park_revision", reason=reason, **changes)
        return park_with_changes(board, task, reason, **changes)
    return apply_to_claim(
        board,
        task,
        "revise" if task.status == "completed" else "send_back",
        check=lambda now: (now.submission, now.pull) == (task.submission, task.pull),
        reason="",
        **changes,
    )
