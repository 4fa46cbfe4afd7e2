"""Combining two boards that have gone different ways, file by file and then field by field."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from gitteam.board import taskfile
from gitteam.board.approval import Sealer
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.git.branch import FileChanges

# These make sense only together, so one side's are taken whole.
_PROGRESS = (
    *("status", "owner", "claimed_by", "clone", "attempt", "rounds", "conversation", "feedback"),
    *("merge", "base", "submission", "summary", "reason", "decision", "landing"),
)
_SETS = ("after", "children", "seals")
_ORIGIN = ("id", "created", "created_by")
_PLAIN = tuple(f.name for f in fields(Task) if f.name not in (*_PROGRESS, *_SETS, *_ORIGIN))


class Merge:
    """`ours` and `theirs` are what each side changed since `base`."""

    def __init__(
        self,
        base: Callable[[str], bytes | None],
        ours: FileChanges,
        theirs: FileChanges,
        sealer: Sealer,
    ) -> None:
        self.remarks: list[str] = []
        self._base = base
        self._theirs = theirs
        self._sealer = sealer
        self.files: FileChanges = {
            path: self._file(path, data) for path, data in self._with_free_ids(ours).items()
        }
        """What to lay over their board."""

    def _file(self, path: str, ours: bytes | None) -> bytes | None:
        theirs = self._theirs.get(path, ours)
        if ours is None or theirs is None or ours == theirs:
            return theirs if ours is None else ours
        if not path.startswith(f"{taskfile.FOLDER}/"):
            return _lines_of_both(self._base(path) or b"", ours, theirs)
        mine, other = _task_in(ours), _task_in(theirs)
        if not (mine and other):
            self._lost(path, "the file")
            return theirs
        base = _task_in(self._base(path)) or Task(id=other.id, title=other.title)
        return taskfile.dump(self._task(base, mine, other))

    def _task(self, base: Task, ours: Task, theirs: Task) -> Task:
        merged: dict[str, Any] = {}
        for name in _SETS:
            was, mine, other = (getattr(task, name) for task in (base, ours, theirs))
            kept = [item for item in other if item in mine or item not in was]
            merged[name] = (*kept, *(item for item in mine if item not in (*was, *other)))
        for group in (_PROGRESS, *((name,) for name in _PLAIN)):
            was, mine, other = ({n: getattr(t, n) for n in group} for t in (base, ours, theirs))
            if mine in (was, other):
                continue
            if other == was or (group is _PROGRESS and _rank(ours) > _rank(theirs)):
                merged.update(mine)
            else:
                self._lost(theirs.id, f"the {group[0]}")
        return replace(theirs, **merged)

    def _with_free_ids(self, ours: FileChanges) -> FileChanges:
        """Two different tasks that were given one id both stay; the one from here is renamed."""
        names = {}
        for path in ours.keys() & self._theirs.keys():
            mine, other = _task_in(ours[path]), _task_in(self._theirs[path])
            if mine and other and self._base(path) is None and not _same_task(mine, other):
                names[mine.id] = f"{mine.id[:55]}-{self._sealer.clone_id}"
                self.remarks.append(
                    f"The remote has another task `{mine.id}`; yours is now `{names[mine.id]}`."
                )
        files = dict(ours)
        for path, data in ours.items() if names else ():
            if (task := _task_in(data)) and (moved := self._renamed(task, names)):
                del files[path]
                files[taskfile.path_of(moved.id)] = taskfile.dump(moved)
        return files

    def _renamed(self, task: Task, names: dict[str, str]) -> Task | None:
        if not names.keys() & {task.id, task.parent, *task.waits_on}:
            return None
        moved = replace(
            self._sealer.checked(task),
            id=names.get(task.id, task.id),
            after=tuple(names.get(other, other) for other in task.after),
            children=tuple(names.get(other, other) for other in task.children),
            land_with=names.get(task.land_with or "", task.land_with),
            parent=names.get(task.parent or "", task.parent),
        )
        return self._sealer.sealed(moved)

    def _lost(self, name: str, what: str) -> None:
        self.remarks.append(
            f"Both sides changed {what} of {name}. The remote's stands; "
            "yours stays in the history of the board's branch."
        )


def _task_in(data: bytes | None) -> Task | None:
    with suppress(GitteamError):
        return taskfile.load(data or b"")
    return None


def _same_task(one: Task, other: Task) -> bool:
    return one.created == other.created or (one.title, one.body) == (other.title, other.body)


def _rank(task: Task) -> tuple[bool, int, bool]:
    """A landing cannot be undone, a newer claim voids an older, and a cancel stops the work."""
    return task.status == "completed", task.attempt, task.status == "cancelled"


def _lines_of_both(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Their note, followed by the lines that only this side added."""
    known = {*base.splitlines(), *theirs.splitlines()}
    added = [line for line in ours.splitlines() if line not in known]
    return b"\n".join([theirs.rstrip(), *added, b""])
