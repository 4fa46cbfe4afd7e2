"""The asyncio tasks that a run has under way."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from gitteam.board.task import Task
from gitteam.errors import GitteamError, Refused
from gitteam.events import EventLog
from gitteam.team.members.parking import Parking

JobKind = Literal["plan", "lead", "work", "mail", "gate", "follow", "issues", "clean_up"]
JobFunction = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Job:
    kind: JobKind
    running: asyncio.Task[None]
    task: Task | None
    """The board's task as it was when the job began."""
    member: str | None

    def cancel(self) -> None:
        # A second cancellation would cut short the clean-up that the first one began.
        if not self.running.cancelling():
            self.running.cancel()


@dataclass
class Jobs:
    """Lists each job until `reap`, so nothing acts on a board that was read before a job ended."""

    parking: Parking
    events: EventLog
    wake: asyncio.Event
    _jobs: list[Job] = field(default_factory=list)
    _by_task: dict[str, list[Job]] = field(default_factory=dict)
    _why_run_ends: str = ""

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs))

    def __len__(self) -> int:
        return len(self._jobs)

    def start(
        self, kind: JobKind, work: JobFunction, task: Task | None = None, member: str | None = None
    ) -> None:
        running = asyncio.create_task(self._run(kind, work, task))
        running.add_done_callback(lambda _: self.wake.set())
        job = Job(kind, running, task, member)
        self._jobs.append(job)
        if task:
            self._by_task.setdefault(task.id, []).append(job)

    def find(self, task_id: str, *kinds: JobKind) -> Job | None:
        """Find a job for the task, of one of `kinds` if any are given."""
        jobs = self._by_task.get(task_id, ())
        return next((job for job in jobs if not kinds or job.kind in kinds), None)

    def of_member(self, member: str) -> list[Job]:
        return [job for job in self._jobs if job.member == member]

    def count(self, kind: JobKind) -> int:
        return len([job for job in self._jobs if job.kind == kind])

    def end_run(self, reason: str) -> None:
        """Have the next `reap` end the run. The jobs are then cancelled, and no task parks."""
        self._why_run_ends = reason
        self.wake.set()

    def reap(self) -> list[Job]:
        """Remove and return the jobs that have ended. An error that ends the run is raised here."""
        ended = [job for job in self._jobs if job.running.done()]
        for job in ended:
            self._jobs.remove(job)
            if job.task:
                self._by_task[job.task.id].remove(job)
            if not job.running.cancelled():
                job.running.result()
        if self._why_run_ends:
            raise Refused(self._why_run_ends)
        return ended

    async def cancel_all(self) -> None:
        for job in self._jobs:
            if job.kind != "clean_up":
                job.cancel()
        await asyncio.gather(*(job.running for job in self._jobs), return_exceptions=True)
        self._jobs.clear()
        self._by_task.clear()

    async def _run(self, kind: JobKind, work: JobFunction, task: Task | None) -> None:
        try:
            await work()
        except (GitteamError, OSError) as failure:
            if kind == "plan":
                raise  # Nothing can move without a plan.
            if task and kind in ("work", "gate"):
                await self._park(task, str(failure))
            else:
                self.events.warn(str(failure))

    async def _park(self, task: Task, reason: str) -> None:
        # Without its submission, a retry asks the teammate again and does not repeat the failure.
        forget = task.status != "in_review"
        try:
            with suppress(Refused):
                await self.parking.park(task, reason, tell_lead=False, forget_submission=forget)
        except (GitteamError, OSError) as error:
            raise GitteamError(reason, f"The board could not be written either: {error}") from None
