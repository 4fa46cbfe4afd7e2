"""Decides when a run looks at the code host."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import ForgeError
from gitteam.team.run.jobs import JobKind, Jobs

FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 30.0
_BACKOFF = 1.5


@dataclass(kw_only=True)
class Polling(ABC):
    kind: ClassVar[JobKind]
    jobs: Jobs
    _seen: list[object] = field(default_factory=list)
    _seen_when_idle: list[object] = field(default_factory=list)
    _pause: float = FIRST_PAUSE_SECONDS
    _due: float = 0
    _rate_limit_ends: float = 0
    _timer: asyncio.TimerHandle | None = None

    def start_if_due(self, tasks: Mapping[str, Task]) -> None:
        """Look at once after a change of our own, and then less and less often."""
        if self.jobs.count(self.kind):
            return
        if (state := self._state_of(tasks)) != self._seen:
            self._seen, self._pause, self._due = state, FIRST_PAUSE_SECONDS, 0
        if time.monotonic() >= self._due:
            self._start(tasks)

    def look_before_ending(self, tasks: Mapping[str, Task]) -> bool:
        """Start a last look, unless nothing has changed since the last. Return whether it began."""
        state = self._state_of(tasks)
        if state == self._seen_when_idle:
            return False
        self._seen_when_idle = state
        return self._start(tasks)

    @abstractmethod
    def _state_of(self, tasks: Mapping[str, Task]) -> list[object]:
        """Return what calls for a look when it changes."""

    @abstractmethod
    async def _look(self, tasks: Mapping[str, Task]) -> None: ...

    def _has_anything_to_see(self, tasks: Mapping[str, Task]) -> bool:
        return True

    def _is_rate_limited(self) -> bool:
        return time.monotonic() < self._rate_limit_ends

    def _note_rate_limit(self, error: GitteamError) -> None:
        if isinstance(error, ForgeError) and error.retry_after:
            self._rate_limit_ends = time.monotonic() + error.retry_after

    def _start(self, tasks: Mapping[str, Task]) -> bool:
        if self._is_rate_limited() or not self._has_anything_to_see(tasks):
            return False
        self.jobs.start(self.kind, partial(self._look_and_set_timer, tasks))
        return True

    async def _look_and_set_timer(self, tasks: Mapping[str, Task]) -> None:
        try:
            await self._look(tasks)
        finally:
            now = time.monotonic()
            self._due = max(now + self._pause, self._rate_limit_ends)
            self._pause = min(self._pause * _BACKOFF, LONGEST_PAUSE_SECONDS)
            if self._timer:
                self._timer.cancel()
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._due - now + 0.01, self.jobs.wake.set)
