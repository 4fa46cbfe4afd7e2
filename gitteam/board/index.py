"""The whole board in memory, kept up to date by what changed on the branch."""

import threading

from gitteam.board import graph, notes, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.draft import Draft, parse
from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.git.branch import Branch, FileChanges


class Index:
    def __init__(self, branch: Branch, sealer: Sealer) -> None:
        self._branch = branch
        self._sealer = sealer
        self._lock = threading.Lock()
        self._commit: str | None = None
        self._tasks: dict[str, Task] = {}
        self._notes: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        self._broken: dict[str, str] = {}
        self._link_problems: list[str] | None = []
        """None when they have to be worked out again."""

    def tasks(self) -> dict[str, Task]:
        with self._lock:
            self._refresh()
            return self._tasks.copy()

    def notes(self) -> dict[str, str]:
        with self._lock:
            self._refresh()
            return dict(sorted(self._notes.items()))

    def problems(self) -> list[str]:
        with self._lock:
            self._refresh()
            if self._link_problems is None:
                self._link_problems = graph.link_problems(self._tasks)
            return [*self._broken.values(), *self._link_problems]

    def commit(self, draft: Draft, message: str, by: str) -> bool:
        """Readers wait for it, which is quicker for them than asking git what has changed."""
        with self._lock:
            commit = self._branch.commit(draft.base, draft.files, message, by)
            if commit and draft.base == self._commit:
                self._absorb(commit, draft.files)
        return commit is not None

    def _refresh(self) -> None:
        if (tip := self._branch.tip()) != self._commit:
            self._absorb(tip, self._branch.changes(self._commit, tip))

    def _absorb(self, commit: str | None, files: FileChanges) -> None:
        arrived = []
        for path, data in files.items():
            folder, _, name = path.removesuffix(".md").partition("/")
            if folder == taskfile.FOLDER and (task := self._replace(path, data)):
                arrived.append(task)
            elif folder == notes.FOLDER and data is not None:
                self._notes[name] = notes.text_of(data)
            elif folder == notes.FOLDER:
                self._notes.pop(name, None)
        self._append(sorted(arrived, key=_age))
        self._commit = commit

    def _replace(self, path: str, data: bytes | None) -> Task | None:
        """Returns the file's task if that has yet to be given its place in the order."""
        old, new = self._tasks.get(self._ids.pop(path, "")), self._read(path, data)
        if self._link_problems or not new or _links(new) - _links(old):
            self._link_problems = None
        if new:
            self._ids[path] = new.id
        if old and new and _age(old) == _age(new):
            self._tasks[new.id] = new
            return None
        if old:
            del self._tasks[old.id]
        return new

    def _read(self, path: str, data: bytes | None) -> Task | None:
        self._broken.pop(path, None)
        try:
            return None if data is None else parse(path, data, self._sealer)
        except GitteamError as error:
            self._broken[path] = f"{error.problem} {error.fix}".strip()
            return None

    def _append(self, arrived: list[Task]) -> None:
        newest = next(reversed(self._tasks.values()), None)
        self._tasks.update((task.id, task) for task in arrived)
        if newest and arrived and _age(arrived[0]) < _age(newest):
            self._tasks = {task.id: task for task in sorted(self._tasks.values(), key=_age)}


def _age(task: Task) -> tuple[float, str]:
    return task.created, task.id


def _links(task: Task | None) -> set[str]:
    return set(task.waits_on) if task and not task.finished else set()
