"""Reads a task's work for the Diff tab, which is redrawn more often than git should run."""

import time
from dataclasses import dataclass, field

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.team.user.work_diff import WorkDiff
from gitteam.ui.history import shortened_diff

_FRESH_SECONDS = 1.5


@dataclass
class TaskDiff:
    paths: TeamPaths
    _task: Task | None = None
    _read_at: float = 0
    _patch: str = ""
    _notes: list[str] = field(default_factory=list)

    def read(self, task: Task) -> tuple[str, list[str]]:
        """Return the patch, and what the person should know beside it."""
        is_old = time.monotonic() - self._read_at > _FRESH_SECONDS
        if task != self._task or (task.status == "in_progress" and is_old):
            self._patch, self._notes = "", []
            try:
                patches = WorkDiff(self.paths, self._notes.append).of_task(task)
                self._patch = shortened_diff(patches, f"gitteam diff {task.id}")
            except GitteamError as error:
                self._notes.append(error.problem)
            self._task, self._read_at = task, time.monotonic()
        return self._patch, self._notes
