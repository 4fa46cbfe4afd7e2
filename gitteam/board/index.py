"""Every task in memory, kept up to date by what changed on the branch."""

import threading

from gitteam.board import graph, taskfile
from gitteam.board.approval import Sealer
from gitteam.board.branch import Branch, Files
from gitteam.board.draft import parse
from gitteam.board.task import Task
from gitteam.errors import GitteamError


class Index:
    def __init__(self, branch: Branch, sealer: Sealer) -> None:
        self._branch = branch
        self._sealer = sealer
        self._lock = threading.Lock()
        self._commit: str | None = None
        self._tasks: dict[str, Task] = {}
        self._ids: dict[str, str] = {}
        self._broken: dict[str, str] = {}
        self._link_problems: list[str] | None = []

    def tasks(self) -> dict[str, Task]:
        with self._lock:
            self._refresh()
            return self._tasks.copy()

    def problems(self) -> list[str]:
        with self._lock:
            self._refresh()
            if self._link_problems is None:
                self._link_problems = graph.link_problems(self._tasks)
            return [*self._broken.values(), *self._link_problems]

    def committed(self, parent: str | None, commit: str, files: Files) -> None:
        """Take in a commit of this process, which spares asking git what changed."""
        with self._lock:
            if parent == self._commit:
                self._absorb(commit, files)
                # The board checked these links, so they can only have mended something.
                self._link_problems = [] if self._link_problems == [] else None

    def _refresh(self) -> None:
        if (tip := self._branch.tip()) != self._commit:
            self._absorb(tip, self._branch.changes(self._commit, tip, taskfile.FOLDER))
            self._link_problems = None

    def _absorb(self, commit: str | None, files: Files) -> None:
        arrived = []
        for path, data in files.items():
            task = self._read(path, data)
            known = self._tasks.get(self._ids.pop(path, ""))
            if task:
                self._ids[path] = task.id
            if task and known and _age(task) == _age(known):
                self._tasks[task.id] = task
                continue
            if known:
                del self._tasks[known.id]
            if task:
                arrived.append(task)
        self._append(sorted(arrived, key=_age))
        self._commit = commit

    def _read(self, path: str, data: bytes | None) -> Task | None:
        self._broken.pop(path, None)
        if data is None or not path.startswith(f"{taskfile.FOLDER}/"):
            return None
        try:
            return parse(path, data, self._sealer)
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
