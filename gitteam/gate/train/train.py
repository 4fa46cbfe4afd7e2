"""The train: each candidate is built on those ahead, all are tested at once, and land in order.

One task, the conductor, makes every decision. Whenever something happens it lines the cars up
from the target's tip again, which leaves alone each car that still stands on the right parent.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from gitteam.board.task import Landing
from gitteam.events import EventLog, Notice, TrainChanged
from gitteam.gate.base import Failed, Lander, TargetMoved
from gitteam.gate.candidate import Candidate, Candidates, MergeProblem
from gitteam.gate.ci import CI, CIRun
from gitteam.gate.train.entry import Exit, NoShip, Red, TrainEntry
from gitteam.gate.train.lock import TargetLock

LOCK_POLL_SECONDS = 0.1
_STOPPED = Failed("gitteam stopped before the change could land.")


class Train:
    def __init__(
        self,
        *,
        candidates: Candidates,
        ci: CI,
        width: int,
        lander: Lander,
        lock: TargetLock,
        events: EventLog,
    ) -> None:
        self._candidates = candidates
        self._ci = ci
        self._width = width
        self._lander = lander
        self._lock = lock
        self._events = events
        self._platform: list[TrainEntry] = []
        self._cars: list[TrainEntry] = []
        self._landing: TrainEntry | None = None
        self._tip: str | None = None
        self._closed = False
        self._news = asyncio.Event()
        self._conductor: asyncio.Task[None] | None = None
        self._runs: set[asyncio.Task[CIRun]] = set()

    async def ride(self, car: TrainEntry) -> Exit:
        """Wait until `car` leaves the train. Cancelling withdraws it, unless it is landing."""
        if self._closed:
            return _STOPPED
        car.exit = asyncio.Future()
        self._platform.append(car)
        self._news.set()
        if not self._conductor or self._conductor.done():
            self._conductor = asyncio.create_task(self._conduct())
        try:
            return await asyncio.shield(car.exit)
        except asyncio.CancelledError:
            car.withdrawn = True
            if car is self._landing:
                ends: list[asyncio.Future[Any]] = [car.exit, self._conductor]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            self._leave(car, NoShip())
            raise

    async def close(self) -> None:
        """Withdraw every car, and wait for a landing under way and for CI's processes to end."""
        self._closed = True
        for car in self._platform + self._cars:
            car.withdrawn = True
            if car is not self._landing:
                self._leave(car, _STOPPED)
        if running := [task for task in (self._conductor, *self._runs) if task]:
            await asyncio.wait(running)

    async def _conduct(self) -> None:
        while self._platform:
            try:
                await self._take_turn()
                self._board()
                while self._cars:
                    await self._step()
            except Exception as error:
                for car in self._platform + self._cars:
                    self._leave(car, error)
            finally:
                self._lock.release()

    async def _take_turn(self) -> None:
        if self._lock.try_acquire():
            return
        text = f"Waiting for another gitteam process to finish landing on {self._lander.target}."
        self._events.emit(Notice(text=text))
        while self._platform and not self._lock.try_acquire():
            await asyncio.sleep(LOCK_POLL_SECONDS)

    def _board(self) -> None:
        self._cars += self._platform
        self._platform = []
        self._tip = None
        self._announce()

    async def _step(self) -> None:
        self._news.clear()
        if self._platform and not self._lock.is_wanted():
            self._board()
        tip = self._tip = self._tip or await self._lander.tip()
        line = await self._line_up(tip)
        if self._news.is_set():
            return
        head = line[0] if line else None
        if head and (proof := head.proof(self._lander.target)):
            await self._land(head, proof)
        elif head and head.run:
            await self._wait_for_verdict_or_step_aside()
        else:
            await self._news.wait()

    async def _line_up(self, tip: str) -> list[TrainEntry]:
        """Give each car a candidate on the one before it. Returns those that may land as built."""
        line: list[TrainEntry] = []
        onto = tip
        for car in list(self._cars):
            with self._failing_alone(car):
                car.raise_any_error()
                if car.verdict and not car.shipped:
                    self._leave(car, NoShip())
                if car.exit.done():
                    continue
                if not (car.built and car.built.parent == onto):
                    if sum(not ahead.ci.done() for ahead in line if ahead.ci) >= self._width:
                        car.drop_candidate()
                    else:
                        await self._rebuild(car, onto)
                if not (car.review or car.exit.done() or isinstance(car.built, MergeProblem)):
                    car.start_review().add_done_callback(self._wake)
                if isinstance(car.built, Candidate) and (not car.run or car.run.ok):
                    line.append(car)
                    onto = car.built.commit
                elif car.built:
                    await self._blame_if_alone(car, tip)
        return line

    async def _rebuild(self, car: TrainEntry, onto: str) -> None:
        old = car.built
        new = await asyncio.to_thread(self._candidates.build, car.change, onto)
        if car.exit.done():
            return
        if not (isinstance(old, Candidate) and isinstance(new, Candidate) and old.tree == new.tree):
            car.drop_candidate()
        car.built = new
        if isinstance(new, Candidate) and not car.ci:
            car.ci = asyncio.create_task(self._ci.run(new.commit, new.tree, car.task_id))
            self._runs.add(car.ci)
            car.ci.add_done_callback(self._runs.discard)
            car.ci.add_done_callback(self._wake)

    async def _blame_if_alone(self, car: TrainEntry, tip: str) -> None:
        """A car that is red or conflicts on top of others waits to see whether they land."""
        fault: Exit | str | None = None
        if isinstance(car.built, MergeProblem):
            fault = await asyncio.to_thread(self._candidates.merge, car.change, tip)
        elif car.built and car.built.parent == tip and car.run:
            fault = Red(car.run, tip)
        if not isinstance(fault, MergeProblem | Red):
            return
        if await self._lander.tip() == tip:
            self._leave(car, fault)
        else:
            self._tip = None
            self._news.set()

    async def _wait_for_verdict_or_step_aside(self) -> None:
        """The head is green and lacks only its verdict."""
        ready = [place for place, car in enumerate(self._cars) if car.shipped and car.run]
        if ready or self._lock.is_wanted():
            for car in self._cars[: ready[0] if ready else None]:
                if car.review and not car.shipped:
                    self._leave(car, NoShip())
        with suppress(TimeoutError):
            async with asyncio.timeout(10 * LOCK_POLL_SECONDS):
                await self._news.wait()

    async def _land(self, car: TrainEntry, proof: Landing) -> None:
        self._landing = car
        self._tip = None
        with self._failing_alone(car):
            outcome = await car.clearance(proof) or (
                None if car.withdrawn else await self._lander.land(proof)
            )
            if outcome is None or (car.withdrawn and isinstance(outcome, TargetMoved)):
                self._leave(car, _STOPPED)
            elif not isinstance(outcome, TargetMoved):
                self._leave(car, outcome)
        self._landing = None

    def _leave(self, car: TrainEntry, why: Exit | Exception) -> None:
        if car.exit.done():
            return
        if isinstance(why, Exception):
            car.exit.set_exception(why)
        else:
            car.exit.set_result(why)
        car.drop_candidate()
        (self._cars if car in self._cars else self._platform).remove(car)
        self._announce()
        self._news.set()

    @contextmanager
    def _failing_alone(self, car: TrainEntry) -> Iterator[None]:
        """An error about one car goes to whoever submitted it, and the train goes on."""
        try:
            yield
        except Exception as error:
            self._leave(car, error)

    def _wake(self, _finished: object) -> None:
        self._news.set()

    def _announce(self) -> None:
        self._events.emit(TrainChanged(task_ids=[car.task_id for car in self._cars]))
