"""Keeps the whole board in memory, and reads only the files that have changed on the branch."""

import threading
from collections.abc import Mapping
from operator import attrgetter

from gitteam.board import graph, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.draft import NOTES_FOLDER, Draft, parse_task_file
from gitteam.board.task import Task
from gitteam.errors import Damaged, GitteamError
from gitteam.git.branch import MAX_FILE_BYTES, Branch, FileChanges

_sort_key = attrgetter("created", "id")


class Index:
    def __init__(self, branch: Branch, sealer: Sealer) -> None:
        self._branch = branch
        self._sealer = sealer
        self._lock = threading.Lock()
        self._commit: str | None = None
        self._tasks: dict[str, Task] = {}
        self._notes: dict[str, bytes | None] = {}  # None for a note that was deleted.
        self._id_by_path: dict[str, str] = {}
        self._error_by_path: dict[str, str] = {}
        self._unreadable: list[str] = []
        self._dependency_problems: list[str] | None = []  # None when they are out of date.

    def tasks(self) -> dict[str, Task]:
        with self._lock:
            self._refresh()
            return self._tasks.copy()

    def notes(self) -> dict[str, str]:
        with self._lock:
            self._refresh()
            notes = sorted((name, data) for name, data in self._notes.items() if data is not None)
        return {name: data.decode("utf-8-sig", "replace") for name, data in notes}

    def problems(self) -> list[str]:
        with self._lock:
            self._refresh()
            if self._dependency_problems is None:
                self._dependency_problems = graph.dependency_problems(self._tasks)
            damage = (self._branch.damage(path) for path in self._unreadable)
            return [
                *(f"{each.problem} {each.fix}" for each in damage),
                *self._error_by_path.values(),
                *self._dependency_problems,
            ]

    def add_files(self, commit: str | None, blobs: Mapping[str, str]) -> None:
        """Read these files of a commit, by path and id, as if it had none but those added so."""
        with self._lock:
            if self._commit in (None, commit):
                self._add(commit, *self._branch.readable_blobs(blobs))

    def commit(self, draft: Draft, message: str, by: str) -> bool:
        """Commit the draft. Return False if the branch is no longer at the draft's base."""
        parents = [draft.base] if draft.base else []
        commit = self._branch.commit_detached(parents, draft.files, message, by)
        # Readers wait for this lock, which is quicker than asking git what has changed.
        with self._lock:
            has_moved = self._branch.advance(draft.base, commit)
            if has_moved and draft.base == self._commit:
                self._update(commit, draft.files)
        return has_moved

    def _refresh(self) -> None:
        if (tip := self._branch.tip()) != self._commit:
            try:
                files, unreadable = self._branch.readable_changes(self._commit, tip)
            except Damaged:  # A folder is lost, in the old commit or in the new one.
                self._reload(tip)
                return
            self._add(tip, files, unreadable)
        if any(not tip or self._branch.can_read(tip, path) for path in self._unreadable):
            self._reload(tip)

    def _add(self, commit: str | None, files: FileChanges, unreadable: list[str]) -> None:
        self._update(commit, {**files, **dict.fromkeys(unreadable)})
        self._unreadable = sorted({*self._unreadable, *unreadable})

    def _reload(self, commit: str | None) -> None:
        files, unreadable = self._branch.readable_files(commit) if commit else ({}, [])
        self._notes, self._unreadable = {}, sorted(unreadable)
        self._update(commit, {**dict.fromkeys([*self._id_by_path, *self._error_by_path]), **files})

    def _update(self, commit: str | None, files: FileChanges) -> None:
        changed = []
        for path, data in files.items():
            folder, _, name = path.removesuffix(".md").partition("/")
            if folder == taskfile.FOLDER and (task := self._reload_task(path, data)):
                changed.append(task)
            elif folder == NOTES_FOLDER:
                self._reload_note(path, name, data)
        # New tasks are nearly always the newest, so the whole board rarely needs sorting.
        changed.sort(key=_sort_key)
        first_new = next((task for task in changed if task.id not in self._tasks), None)
        last = next(reversed(self._tasks.values()), None)
        self._tasks.update((task.id, task) for task in changed)
        if first_new and last and _sort_key(first_new) < _sort_key(last):
            self._tasks = {task.id: task for task in sorted(self._tasks.values(), key=_sort_key)}
        self._commit = commit

    def _reload_note(self, path: str, name: str, data: bytes | None) -> None:
        self._notes[name] = data
        self._error_by_path.pop(path, None)
        if data and len(data) > MAX_FILE_BYTES:
            self._notes[name] = None
            self._error_by_path[path] = (
                f"The note {path} is larger than the limit of {MAX_FILE_BYTES:,} bytes. "
                "Write a shorter note of that name."
            )

    def _reload_task(self, path: str, data: bytes | None) -> Task | None:
        """Return the file's task, and forget its old one unless that has the same sort key."""
        old, new = self._tasks.get(self._id_by_path.pop(path, "")), None
        self._error_by_path.pop(path, None)
        if data is not None:
            try:
                new = parse_task_file(path, data, self._sealer)
                self._id_by_path[path] = new.id
            except GitteamError as error:
                self._error_by_path[path] = f"{error.problem} {error.fix}".strip()
        if self._dependency_problems or not new or _waits_on(new) - _waits_on(old):
            self._dependency_problems = None
        if old and (not new or _sort_key(new) != _sort_key(old)):
            del self._tasks[old.id]
        return new


def _waits_on(task: Task | None) -> set[str]:
    return set(task.waits_on) if task and not task.finished else set()
