"""What a run has under way."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from gitteam.board.task import Task

Kind = Literal["work", "answer", "gate", "close", "lead"]


@dataclass(frozen=True)
class Job:
    kind: Kind
    running: asyncio.Task[None]
    task: Task | None
    """As it was when the job began."""
    member: str | None

    def cancel(self) -> None:
        # A second cancellation would cut short the clean-up that the first one began.
        if not self.running.cancelling():
            self.running.cancel()


class Jobs:
    """A job stays listed until it is reaped, so a board read before its end is never acted on."""

    def __init__(self, on_end: Callable[[], None]) -> None:
        self._jobs: list[Job] = []
        self._on_end = on_end

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs))

    def __len__(self) -> int:
        return len(self._jobs)

    def start(
        self,
        kind: Kind,
        work: Coroutine[Any, Any, None],
        task: Task | None = None,
        member: str | None = None,
    ) -> None:
        running = asyncio.create_task(work)
        running.add_done_callback(lambda _: self._on_end())
        self._jobs.append(Job(kind, running, task, member))

    def on(self, task_id: str, *kinds: Kind) -> Job | None:
        mine = (job for job in self._jobs if job.task and job.task.id == task_id)
        return next((job for job in mine if not kinds or job.kind in kinds), None)

    def count(self, kind: Kind) -> int:
        return sum(job.kind == kind for job in self._jobs)

    def reap(self) -> list[Job]:
        """The jobs that ended. One that ended on a bug raises it here."""
        ended = [job for job in self._jobs if job.running.done()]
        for job in ended:
            self._jobs.remove(job)
            if not job.running.cancelled():
                job.running.result()
        return ended

    async def cancel_all(self) -> None:
        for job in self._jobs:
            if job.kind != "close":
                job.cancel()
        await asyncio.gather(*(job.running for job in self._jobs), return_exceptions=True)
        self._jobs.clear()
