"""Adding, editing, assigning, cancelling and retrying tasks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypedDict

from gitteam.board.board import Board
from gitteam.board.task import Task, TaskType
from gitteam.board.transitions import Action
from gitteam.team.lifecycle.claims import apply_to_claim
from gitteam.team.lifecycle.schedule import role_of


class TaskEdit(TypedDict, total=False):
    """New values for the fields that describe a task. Fields that are left out stay as they are."""

    title: str
    body: str
    acceptance: tuple[str, ...]
    type: TaskType
    after: tuple[str, ...]
    role: str | None
    assignee: str | None
    scope: tuple[str, ...]
    strict_scope: bool
    land_with: str | None
    plan_first: bool
    closes: int | None


def add(board: Board, tasks: Iterable[Task], by: str) -> list[Task]:
    """Add all of these tasks or none. A task whose id is empty gets one."""
    return board.add(*tasks, by=by)


def edit(board: Board, task_id: str, changes: TaskEdit, by: str) -> Task:
    return board.apply(task_id, "edit", by=by, **changes)


def repair(board: Board, task: Task, by: str) -> Task:
    """Replace a task whose file can no longer be read."""
    # The broken file may have come from anywhere, so the approvals in it are not trusted.
    return board.repair(replace(task, approved=False, decision=None), by=by)


def assign(board: Board, task: Task, role: str, assignee: str | None, by: str) -> Task:
    """Move a task, with any work done so far, to a role or to one member of that role."""
    conversation = task.conversation
    if task.owner and role_of(task.owner) != role:
        conversation += 1
    under_way = task.status == "in_progress" and task.claimed_by == "run"
    action: Action = "release" if under_way else "edit"
    return apply_to_claim(
        board, task, action, by=by, role=role, assignee=assignee, conversation=conversation
    )


def cancel(board: Board, ids: Iterable[str], by: str, reason: str | None = None) -> list[Task]:
    """Cancel all of these tasks or none. Their work stays on their branches."""
    if reason is None:
        return board.apply_all(ids, "cancel", by=by)
    return board.apply_all(ids, "cancel", by=by, reason=reason)


def retry(board: Board, ids: Iterable[str], by: str) -> list[Task]:
    """Make parked or cancelled tasks pending again, with all their rounds."""
    return board.apply_all(ids, "retry", by=by)
