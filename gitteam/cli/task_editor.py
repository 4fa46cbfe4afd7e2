"""Edits a task in the user's editor. The draft is kept until the board has accepted it."""

import os
import subprocess
from pathlib import Path
from typing import cast

import yaml

from gitteam.board import taskfile
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.board.transitions import advance
from gitteam.cli.output import warn
from gitteam.config import USER
from gitteam.errors import GitteamError
from gitteam.storage import write_atomically
from gitteam.team.lifecycle import tasks

# The body follows the front matter, and `strict_scope` is set from `scope`.
EDITABLE = [key for key in tasks.TaskEdit.__annotations__ if key not in ("body", "strict_scope")]


def edit_task(board: Board, task_id: str) -> bool:
    """Open the task in the editor, save the result, and return whether anything changed."""
    try:
        task = board.get(task_id)
    except GitteamError:
        if board.source(task_id) is None:
            raise
        task = None  # The task's file is broken, so the user gets all of it to repair.
    if task:
        advance(task, "edit", None, {})  # Refuse a finished task before anything is typed.
    draft = board.paths.state / "edits" / f"{task_id.lower()}.md"
    original = draft.with_suffix(".original")
    if draft.exists() and original.exists() and draft.read_bytes() != original.read_bytes():
        warn(f"Opening your unsaved edit of {task_id}.")
    else:
        for path in (original, draft):
            write_atomically(path, _editable_text(task) if task else board.source(task_id) or b"")
    try:
        _run_editor(draft)
        edited = draft.read_bytes()
        changed = edited.strip() not in (b"", original.read_bytes().strip())
        if changed and task:
            changed = _save(board, task, original.read_bytes(), edited)
        elif changed:
            _repair(board, task_id, edited)
    except GitteamError as error:
        raise type(error)(
            f"The edit of {task_id} was not saved. {error}",
            f"Your text is kept in {draft}. `gitteam task edit {task_id}` opens it again; "
            "emptying the file drops it.",
        ) from None
    draft.unlink()
    original.unlink()
    return changed


def _editable_text(task: Task) -> bytes:
    values = {name: getattr(task, name) for name in EDITABLE}
    header = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=taskfile.MAX_TEXT)
    return f"---\n{header}---\n{task.body}\n".encode()


def _run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # As in git: the variable is a shell command, and the file is its argument.
    if code := subprocess.call(["sh", "-c", f'{editor} "$@"', editor, path]):
        raise GitteamError(f"The editor `{editor}` exited with {code}.", "Check $EDITOR.")


def _save(board: Board, task: Task, original: bytes, edited: bytes) -> bool:
    """Write only the fields that the user changed, so that a run's changes to others are kept."""
    blank = vars(Task(id=task.id, title=""))
    before, after = blank | taskfile.read_fields(original), blank | taskfile.read_fields(edited)
    changes = {name: value for name, value in after.items() if value != before[name]}
    if read_only := changes.keys() - {*EDITABLE, "body"}:
        raise GitteamError(f"`{min(read_only)}` cannot be edited.", "Remove that line.")
    if "scope" in changes:
        changes["strict_scope"] = bool(changes["scope"])
    if changes:
        tasks.edit(board, task.id, cast(tasks.TaskEdit, changes), USER)
    return bool(changes)


def _repair(board: Board, task_id: str, edited: bytes) -> None:
    task = taskfile.load(edited)
    if task.id.lower() != task_id.lower():
        raise GitteamError(f"Its id has to be `{task_id}`.")
    tasks.repair(board, task, USER)
