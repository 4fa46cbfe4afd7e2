"""Tells two live tasks, once, that they touch the same file."""

from collections import defaultdict
from collections.abc import Iterable

from gitteam.board.task import Task
from gitteam.team.state.mail_router import GITTEAM, QUIET, MailRouter


class Overlaps:
    def __init__(self, post: MailRouter) -> None:
        self.post = post
        self._writers: defaultdict[str, set[str]] = defaultdict(set)
        self._told: set[tuple[str, frozenset[str]]] = set()
        self._untold: list[tuple[str, str, str]] = []

    def touched(self, task_id: str, paths: Iterable[str]) -> None:
        for path in paths:
            for other in self._writers[path] - {task_id}:
                if (key := (path, frozenset((task_id, other)))) not in self._told:
                    self._told.add(key)
                    self._untold.append((path, task_id, other))
            self._writers[path].add(task_id)

    def forget(self, task_id: str) -> None:
        for path in [path for path, writers in self._writers.items() if task_id in writers]:
            self._writers[path].discard(task_id)
            if not self._writers[path]:
                del self._writers[path]

    async def tell(self) -> None:
        files: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for path, first, second in self._untold:
            files[first, second].append(path)
        self._untold = []
        for ids, paths in files.items():
            tasks = await self.post.context.tasks()
            one, other = tasks[ids[0]], tasks[ids[1]]
            if one.land_with != other.id and other.land_with != one.id:
                await self._warn(one, other, paths)
                await self._warn(other, one, paths)

    async def _warn(self, task: Task, other: Task, paths: list[str]) -> None:
        if task.owner and self.post.context.is_ours(other):
            text = (
                f"Task {other.id} ({other.owner}) also changes {', '.join(paths[:20])}. "
                "Keep your edits there small, and mail them if the two changes could clash."
            )
            await self.post.send_about(task, GITTEAM, task.owner, text, kind=QUIET)
