"""Decides when a run looks at its pull requests, and looks at each in turn."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from gitteam.board.task import Task
from gitteam.errors import GitteamError, Refused
from gitteam.gate.landers.forge import ForgeError
from gitteam.team.run.following.task_pulls import TaskPulls
from gitteam.team.run.following.team_pulls import TeamPulls
from gitteam.team.run.jobs import Jobs

FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 30.0
_BACKOFF = 1.5


@dataclass
class PullPolling:
    pulls: TaskPulls | TeamPulls
    jobs: Jobs
    _seen: list[object] = field(default_factory=list)
    _seen_when_idle: list[object] = field(default_factory=list)
    _pause: float = FIRST_PAUSE_SECONDS
    _due: float = 0
    _rate_limit_ends: float = 0
    _timer: asyncio.TimerHandle | None = None

    def start_if_due(self, tasks: Mapping[str, Task]) -> None:
        """Look at once after a change of our own, and then less and less often."""
        if self.jobs.count("follow"):
            return
        if (state := _state_of(tasks)) != self._seen:
            self._seen, self._pause, self._due = state, FIRST_PAUSE_SECONDS, 0
        if time.monotonic() >= self._due:
            self._start(tasks)

    def look_before_ending(self, tasks: Mapping[str, Task]) -> bool:
        """Start a last look, unless nothing has changed since the last. Return whether it began."""
        state = _state_of(tasks)
        if state == self._seen_when_idle:
            return False
        self._seen_when_idle = state
        return self._start(tasks)

    def _start(self, tasks: Mapping[str, Task]) -> bool:
        is_limited = time.monotonic() < self._rate_limit_ends
        if is_limited or not any(map(self.pulls.follows, tasks.values())):
            return False
        self.jobs.start("follow", partial(self._look, tasks))
        return True

    async def _look(self, tasks: Mapping[str, Task]) -> None:
        by_number = defaultdict(list)
        for task in tasks.values():
            if task.pull and self.pulls.follows(task):
                by_number[task.pull.number].append(task)
        try:
            tips = await asyncio.to_thread(self.pulls.lander.fetch_tips)
            for number, its_tasks in by_number.items():
                if time.monotonic() >= self._rate_limit_ends:
                    await self._look_at(number, its_tasks, tips)
        except GitteamError as error:
            self._put_off(error)
        finally:
            self._set_timer()

    async def _look_at(self, number: int, tasks: list[Task], tips: Mapping[str, str]) -> None:
        try:
            await self.pulls.look_at(number, tasks, tips)
        except Refused:
            pass  # The task has changed meanwhile, which brings another look.
        except GitteamError as error:
            self._put_off(error)

    def _put_off(self, error: GitteamError) -> None:
        self.pulls.feedback.warn_once(f"A pull request could not be followed: {error.problem}")
        if isinstance(error, ForgeError) and error.retry_after:
            self._rate_limit_ends = time.monotonic() + error.retry_after

    def _set_timer(self) -> None:
        now = time.monotonic()
        self._due = max(now + self._pause, self._rate_limit_ends)
        self._pause = min(self._pause * _BACKOFF, LONGEST_PAUSE_SECONDS)
        if self._timer:
            self._timer.cancel()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(self._due - now + 0.01, self.jobs.wake.set)


def _state_of(tasks: Mapping[str, Task]) -> list[object]:
    """Leave out what a mere new test changes, since a look may itself cause one."""
    return [
        (task.id, task.status, task.rounds, task.pull.number, task.pull.head)
        for task in tasks.values()
        if task.pull
    ]
