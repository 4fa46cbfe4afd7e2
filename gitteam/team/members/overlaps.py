"""Warns the teammates of two tasks, once for each file, that both tasks change it."""

from collections import defaultdict
from collections.abc import Iterable

from gitteam.board.task import Task
from gitteam.mailbox.message import QUIET
from gitteam.team.state.mail_router import GITTEAM, MailRouter
from gitteam.team.state.run_board import RunBoard


class Overlaps:
    def __init__(self, board: RunBoard, mail: MailRouter) -> None:
        self._board = board
        self._mail = mail
        self._writers: defaultdict[str, set[str]] = defaultdict(set)
        self._seen: set[tuple[str, frozenset[str]]] = set()
        self._unsent: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def record_writes(self, task_id: str, paths: Iterable[str]) -> None:
        for path in paths:
            for other in self._writers[path] - {task_id}:
                if (overlap := (path, frozenset((task_id, other)))) not in self._seen:
                    self._seen.add(overlap)
                    self._unsent[task_id, other].append(path)
            self._writers[path].add(task_id)

    def forget(self, task_id: str) -> None:
        for path in [path for path, writers in self._writers.items() if task_id in writers]:
            self._writers[path].discard(task_id)
            if not self._writers[path]:
                del self._writers[path]

    async def send_warnings(self) -> None:
        unsent, self._unsent = self._unsent, defaultdict(list)
        for ids, paths in unsent.items():
            tasks = await self._board.tasks()
            one, other = tasks[ids[0]], tasks[ids[1]]
            if one.land_with != other.id and other.land_with != one.id:
                await self._warn(one, other, paths)
                await self._warn(other, one, paths)

    async def _warn(self, task: Task, other: Task, paths: list[str]) -> None:
        if task.owner and self._board.is_ours(other):
            text = (
                f"Task {other.id} ({other.owner}) also changes {', '.join(paths[:20])}. "
                "Keep your edits there small, and mail them if the two changes could clash."
            )
            await self._mail.send_about(task, GITTEAM, task.owner, text, kind=QUIET)
