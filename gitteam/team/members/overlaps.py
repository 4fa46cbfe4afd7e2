"""Warns a task's teammate that other tasks change the same files.

The number and the length of these messages are capped, so that they do not grow with the team.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gitteam.board.task import Task
from gitteam.mailbox.message import QUIET
from gitteam.team.state.mail_router import GITTEAM, MailRouter
from gitteam.team.state.run_board import RunBoard
from gitteam.text import one_line

MOST_WARNINGS_PER_FILE = 2
MOST_WARNINGS_PER_TASK = 8
_MOST_TASKS_NAMED = 3
_LONGEST_FILE_LIST = 500


@dataclass
class _Warnings:
    """What one task has been told, and what it has yet to be told."""

    sent: int = 0
    sent_by_file: Counter[str] = field(default_factory=Counter)
    unsent: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """This maps other tasks to the files that they change too."""

    def add(self, other_id: str, path: str) -> None:
        if self.sent < MOST_WARNINGS_PER_TASK and self.sent_by_file[path] < MOST_WARNINGS_PER_FILE:
            self.unsent[other_id].append(path)


class Overlaps:
    def __init__(self, board: RunBoard, mail: MailRouter) -> None:
        self._board = board
        self._mail = mail
        self._writers: defaultdict[str, set[str]] = defaultdict(set)
        self._warnings: defaultdict[str, _Warnings] = defaultdict(_Warnings)

    def record_writes(self, task_id: str, paths: Iterable[str]) -> None:
        for path in paths:
            writers = self._writers[path]
            if task_id not in writers:
                for other_id in sorted(writers):
                    self._warnings[task_id].add(other_id, path)
                    self._warnings[other_id].add(task_id, path)
                writers.add(task_id)

    def forget(self, task_id: str) -> None:
        self._warnings.pop(task_id, None)
        for path in [path for path, writers in self._writers.items() if task_id in writers]:
            self._writers[path].discard(task_id)
            if not self._writers[path]:
                del self._writers[path]

    async def send_warnings(self) -> None:
        if not any(warnings.unsent for warnings in self._warnings.values()):
            return
        tasks = await self._board.tasks()
        # All are counted before any is sent, since teammates write files meanwhile.
        texts = {name: self._take_text(name, tasks) for name in self._warnings}
        for name, text in texts.items():
            if text and (owner := tasks[name].owner):
                await self._mail.send_about(tasks[name], GITTEAM, owner, text, kind=QUIET)

    def _take_text(self, task_id: str, tasks: Mapping[str, Task]) -> str:
        """Sum up the task's unsent overlaps, and count that as one warning."""
        warnings = self._warnings[task_id]
        unsent, warnings.unsent = warnings.unsent, defaultdict(list)
        task, others = tasks.get(task_id), [tasks[name] for name in unsent if name in tasks]
        others = [other for other in others if task and self._may_clash(task, other)]
        if not others:
            return ""
        paths = sorted({path for other in others for path in unsent[other.id]})
        warnings.sent += 1
        warnings.sent_by_file.update(paths)
        lines = [
            f"Task {other.id} ({other.owner}) also changes {_file_list(unsent[other.id])}."
            for other in others[:_MOST_TASKS_NAMED]
        ]
        if rest := others[_MOST_TASKS_NAMED:]:
            their_paths = sorted({path for other in rest for path in unsent[other.id]})
            lines.append(f"Other tasks ({len(rest)} more) change {_file_list(their_paths)}.")
        advice = "Keep your edits there small, and mail them if the changes could clash."
        return " ".join([*lines, advice])

    def _may_clash(self, task: Task, other: Task) -> bool:
        land_together = task.land_with == other.id or other.land_with == task.id
        return self._board.is_ours(other) and not land_together


def _file_list(paths: Iterable[str]) -> str:
    return one_line(", ".join(paths), _LONGEST_FILE_LIST)
