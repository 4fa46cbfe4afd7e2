"""Looks at each of a run's pull requests in turn, whenever a look is due."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from gitteam.board.task import Task
from gitteam.errors import GitteamError, Refused
from gitteam.team.run.following.task_pulls import TaskPulls
from gitteam.team.run.following.team_pulls import TeamPulls
from gitteam.team.run.polling import Polling


@dataclass
class PullPolling(Polling):
    pulls: TaskPulls | TeamPulls

    kind = "follow"

    def _state_of(self, tasks: Mapping[str, Task]) -> list[object]:
        """Leave out what a mere new test changes, since a look may itself cause one."""
        return [
            (task.id, task.status, task.rounds, task.pull.number, task.pull.head)
            for task in tasks.values()
            if task.pull
        ]

    def _has_anything_to_see(self, tasks: Mapping[str, Task]) -> bool:
        return any(map(self.pulls.follows, tasks.values()))

    async def _look(self, tasks: Mapping[str, Task]) -> None:
        by_number = defaultdict(list)
        for task in tasks.values():
            if task.pull and self.pulls.follows(task):
                by_number[task.pull.number].append(task)
        try:
            tips = await asyncio.to_thread(self.pulls.lander.fetch_tips)
            for number, its_tasks in by_number.items():
                if not self._is_rate_limited():
                    await self._look_at(number, its_tasks, tips)
        except GitteamError as error:
            self._put_off(error)

    async def _look_at(self, number: int, tasks: list[Task], tips: Mapping[str, str]) -> None:
        try:
            await self.pulls.look_at(number, tasks, tips)
        except Refused:
            pass  # The task has changed meanwhile, which brings another look.
        except GitteamError as error:
            self._put_off(error)

    def _put_off(self, error: GitteamError) -> None:
        self.pulls.feedback.warn_once(f"A pull request could not be followed: {error.problem}")
        self._note_rate_limit(error)
