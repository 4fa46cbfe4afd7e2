"""Taking a task, giving it back, and parking it for a person."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.board.transitions import Action
from gitteam.team.lifecycle.schedule import is_ours


def claim(board: Board, task: Task, member: str, base: str | None, plan_first: bool) -> Task:
    """Give a pending task to a member of a run, whose work starts from the commit `base`."""
    changes = {"owner": member, "claimed_by": "run", "base": base, "plan_first": plan_first}
    return apply_to_claim(board, task, "claim", by=member, **changes)


def claim_for_person(board: Board, task_id: str, name: str) -> Task:
    """Give a pending task to a person. Runs leave such a task alone."""
    return board.apply(task_id, "claim", by=name, owner=name, claimed_by="person")


def change_owner(board: Board, task: Task, member: str) -> Task:
    return apply_to_claim(board, task, "edit", owner=member)


def release(board: Board, task: Task, by: str | None = None) -> Task:
    """Make a claimed task pending again. Its work stays on its branch."""
    return apply_to_claim(board, task, "release", by=by)


def force_release(board: Board, ids: Iterable[str], by: str) -> list[Task]:
    """Release all of these tasks or none, whoever holds them."""
    return board.apply_all(ids, "release", by=by)


def park(board: Board, task: Task, reason: str, *, forget_submission: bool = False) -> Task:
    """Set a run's task aside until a person retries it."""
    submission = None if forget_submission else task.submission
    return park_with_changes(board, task, reason, submission=submission)


def park_with_changes(board: Board, task: Task, reason: str, /, **changes: Any) -> Task:
    """Park a task in place of another operation, keeping its changes. Only for this package."""
    check = partial(is_ours, clone_id=board.clone_id)
    return apply_to_claim(board, task, "park", check=check, reason=reason, **changes)


def apply_to_claim(
    board: Board, task: Task, action: Action, /, by: str | None = None, **changes: Any
) -> Task:
    """Change a task unless it was claimed again since it was read. Only for this package."""
    author = by or task.owner or "gitteam"
    return board.apply(task.id, action, by=author, attempt=task.attempt, **changes)
