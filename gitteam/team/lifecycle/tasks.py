"""Adding, editing, assigning, cancelling and retrying tasks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from gitteam.board.board import Board
from gitteam.board.remarks import Remark
from gitteam.board.task import Task, TaskType
from gitteam.board.transitions import Action
from gitteam.config import USER
from gitteam.team.lifecycle.claims import apply_to_claim
from gitteam.team.lifecycle.schedule import role_of

_WORDING = {"title": "title", "body": "body", "acceptance": "acceptance criteria"}


class TaskEdit(TypedDict, total=False):
    """New values for the fields that describe a task. Fields that are left out stay as they are."""

    title: str
    body: str
    acceptance: tuple[str, ...]
    type: TaskType
    after: tuple[str, ...]
    only_if: str | None
    unless: str | None
    lenses: tuple[str, ...]
    role: str | None
    assignee: str | None
    scope: tuple[str, ...]
    strict_scope: bool
    land_with: str | None
    plan_first: bool
    closes: int | None


def add(board: Board, tasks: Iterable[Task], by: str, remarks: Sequence[Remark] = ()) -> list[Task]:
    """Add all of these tasks, each with `remarks`, or none. An empty id is filled in."""
    return board.add(*tasks, by=by, remarks=remarks)


def edit(board: Board, task_id: str, changes: TaskEdit, by: str) -> Task:
    """Edit a task. The person's wording stays on record, even if a lead then replaces it."""
    task = board.get(task_id)
    said = []
    if by != USER and task.created_by == USER:
        edited = {remark.about for remark in board.remarks(task.id) if remark.kind == "edit"}
        first = _as_remarks({name: getattr(task, name) for name in changes}, USER)
        said = [remark for remark in first if remark.text and remark.about not in edited]
    said += _as_remarks({n: new for n, new in changes.items() if new != getattr(task, n)}, by)
    return board.apply(task_id, "edit", by=by, remarks=said, **changes)


def _as_remarks(fields: Mapping[str, Any], author: str) -> list[Remark]:
    remarks = []
    for name, label in _WORDING.items():
        if name in fields:
            value = fields[name]
            text = value if isinstance(value, str) else "\n".join(f"- {item}" for item in value)
            binding = author == USER
            remarks.append(
                Remark(kind="edit", text=text, about=label, author=author, binding=binding)
            )
    return remarks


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


def retry(board: Board, ids: Iterable[str], by: str, note: str = "") -> list[Task]:
    """Make parked or cancelled tasks pending again, with all their rounds and the person's note."""
    said = [Remark(kind="retry", text=note)] if note.strip() else []
    return board.apply_all(ids, "retry", by=by, remarks=said)
