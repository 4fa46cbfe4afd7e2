"""Looks at a run's issues, and reports on them, whenever a look is due."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.team.run.issues.queue import IssueQueue
from gitteam.team.run.issues.reports import IssueReports
from gitteam.team.run.polling import Polling


@dataclass
class IssuePolling(Polling):
    queue: IssueQueue
    reports: IssueReports
    takes_new: bool

    kind = "issues"

    def _state_of(self, tasks: Mapping[str, Task]) -> list[object]:
        """A look is due at once when there is something to report."""
        return [self.queue.label, *(self.reports.due(task) for task in self._queued(tasks))]

    async def _look(self, tasks: Mapping[str, Task]) -> None:
        steps = [partial(self.queue.update, take_new=self.takes_new)]
        for task in self._queued(tasks):
            steps += [partial(self.reports.post, report) for report in self.reports.due(task)]
        for step in steps:
            if self._is_rate_limited():
                return
            try:
                await asyncio.to_thread(step)
            except GitteamError as error:
                self.queue.warn_once(f"The issues could not be read or answered: {error}")
                self._note_rate_limit(error)

    def _queued(self, tasks: Mapping[str, Task]) -> list[Task]:
        """Leave out what another clone works on, since it reports on that itself."""
        clones = (None, self.queue.board.clone_id)
        return [task for task in self.queue.among(tasks) if task.clone in clones]
