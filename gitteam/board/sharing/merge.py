"""Merges two boards that have diverged, file by file and then field by field."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from gitteam.board import remarks, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.git.branch import FileChanges

# These fields make sense only together, so they are all taken from the same side.
_PROGRESS = (
    *("status", "owner", "claimed_by", "clone", "attempt", "rounds", "conversation", "feedback"),
    *("merge", "base", "submission", "summary", "answer", "reason", "decision", "landing"),
    *("outcome", "pull", "conflicts", "conflicted"),
)
_SETS = ("after", "children", "seals")
_ORIGIN = ("id", "created", "created_by")
_OTHERS = tuple(f.name for f in fields(Task) if f.name not in (*_PROGRESS, *_SETS, *_ORIGIN))


@dataclass
class Merge:
    """Does a three-way merge, in which `ours` and `theirs` are each side's changes to the base."""

    read_base: Callable[[str], bytes | None]
    ours: FileChanges
    theirs: FileChanges
    sealer: Sealer
    warnings: list[str] = field(default_factory=list)

    def run(self) -> FileChanges:
        """Return the changes to commit on top of their board."""
        return {path: self._merge_file(path, data) for path, data in self._ours_renamed().items()}

    def _merge_file(self, path: str, ours: bytes | None) -> bytes | None:
        theirs = self.theirs.get(path, ours)
        if path.startswith(f"{remarks.FOLDER}/") and ours and theirs is not None:
            return _merge_notes(b"", ours, theirs)  # With no base, no line counts as deleted.
        if ours is None or theirs is None or ours == theirs:
            return theirs if ours is None else ours
        if not path.startswith(f"{taskfile.FOLDER}/"):
            return _merge_notes(self.read_base(path) or b"", ours, theirs)
        mine, other = _try_load(ours), _try_load(theirs)
        if not (mine and other):
            self._warn_of_conflict(path, "the file")
            return theirs
        base = _try_load(self.read_base(path)) or Task(id=other.id, title=other.title)
        return taskfile.dump(self._merge_task(base, mine, other))

    def _merge_task(self, base: Task, ours: Task, theirs: Task) -> Task:
        merged: dict[str, Any] = {}
        for name in _SETS:
            was, mine, other = (getattr(task, name) for task in (base, ours, theirs))
            kept = [item for item in other if item in mine or item not in was]
            merged[name] = (*kept, *(item for item in mine if item not in (*was, *other)))
        for group in (_PROGRESS, *((name,) for name in _OTHERS)):
            was, mine, other = ({n: getattr(t, n) for n in group} for t in (base, ours, theirs))
            if mine in (was, other):
                continue
            if other == was or (group is _PROGRESS and _precedence(ours) > _precedence(theirs)):
                merged.update(mine)
            else:
                self._warn_of_conflict(theirs.id, f"the {group[0]}")
        return replace(theirs, **merged)

    def _ours_renamed(self) -> FileChanges:
        """Return our changes, with a new id for each task whose id they gave to another task."""
        new_ids = {}
        for path in self.ours.keys() & self.theirs.keys():
            mine, other = _try_load(self.ours[path]), _try_load(self.theirs[path])
            if mine and other and self.read_base(path) is None and not _same_task(mine, other):
                new_ids[mine.id] = f"{mine.id[:55]}-{self.sealer.clone_id}"
                self.warnings.append(
                    f"The remote has another task `{mine.id}`; yours is now `{new_ids[mine.id]}`."
                )
        if not new_ids:
            return self.ours
        files = dict(self.ours)
        for path, data in self.ours.items():
            task = _try_load(data)
            if task and new_ids.keys() & {task.id, task.parent, *task.waits_on}:
                renamed = replace(
                    self.sealer.verified(task),
                    id=new_ids.get(task.id, task.id),
                    after=tuple(new_ids.get(other, other) for other in task.after),
                    children=tuple(new_ids.get(other, other) for other in task.children),
                    land_with=new_ids.get(task.land_with or "", task.land_with),
                    only_if=new_ids.get(task.only_if or "", task.only_if),
                    unless=new_ids.get(task.unless or "", task.unless),
                    parent=new_ids.get(task.parent or "", task.parent),
                )
                del files[path]
                files[taskfile.path_of(renamed.id)] = taskfile.dump(self.sealer.sealed(renamed))
        for old_id, new_id in new_ids.items():
            said, _ = remarks.load(old_id, files.pop(remarks.path_of(old_id), None), self.sealer)
            if said:
                files[remarks.path_of(new_id)] = remarks.appended(new_id, None, said, self.sealer)
        return files

    def _warn_of_conflict(self, name: str, what: str) -> None:
        self.warnings.append(
            f"Both sides changed {what} of {name}. The remote's stands; "
            "yours stays in the history of the board's branch."
        )


def _try_load(data: bytes | None) -> Task | None:
    try:
        return taskfile.load(data or b"")
    except GitteamError:
        return None


def _same_task(one: Task, other: Task) -> bool:
    return one.created == other.created or (one.title, one.body) == (other.title, other.body)


def _precedence(task: Task) -> tuple[bool, int, bool]:
    """Rank a task's progress: being completed counts most, then a newer claim, then a cancel."""
    return task.status == "completed", task.attempt, task.status == "cancelled"


def _merge_notes(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    """Return their note, followed by the lines that only our side added."""
    known = {*base.splitlines(), *theirs.splitlines()}
    added = [line for line in ours.splitlines() if line not in known]
    return b"\n".join([theirs.rstrip(), *added, b""])
