"""The merge train: it tests several changes at once and lands them in order.

Each entry's candidate is built on the candidate ahead of it. The rules are:

- The first entry lands once CI is green on its candidate and the reviewer has said SHIP.
- An entry that is red or conflicts is skipped, and those behind it are rebuilt without it. It
  leaves only if it fails on the target's tip itself, since an entry ahead may be the cause.
- An entry leaves when its review ends without SHIP. If the first entry lacks only its verdict,
  it leaves to let a ready entry or another process go first. The gate adds it again on SHIP.
- The train holds the target's lock while it has entries. When another process waits for that
  lock, the train admits no more entries, finishes those that it has, and releases it.

One asyncio task makes every decision. After each event it checks the entries in order, starting
from the target's tip, and rebuilds only those whose parent has changed.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gitteam.board.task import Landing
from gitteam.events import EventLog, Notice, TrainChanged
from gitteam.gate.base import Failed, GateOutcome, Lander, LandResult
from gitteam.gate.candidate import Candidate, Candidates, MergeProblem
from gitteam.gate.ci import CI, CIRun
from gitteam.gate.train.entry import CIFailed, ReviewNotPassed, TrainEntry, TrainResult
from gitteam.gate.train.lock import TargetLock
from gitteam.waiting import mark_error_as_seen

LOCK_POLL_SECONDS = 0.1
_STOPPED = Failed("gitteam stopped before the change could land.")


@dataclass
class Train:
    candidates: Candidates
    ci: CI
    ci_parallel: int
    lander: Lander
    lock: TargetLock
    events: EventLog
    _waiting: list[TrainEntry] = field(default_factory=list)
    _entries: list[TrainEntry] = field(default_factory=list)
    _results: dict[TrainEntry, asyncio.Future[TrainResult]] = field(default_factory=dict)
    """Holds each entry, waiting or admitted, until it leaves."""
    _landing: TrainEntry | None = None
    _landing_cancelled: bool = False
    _tip: str | None = None
    _closed: bool = False
    _changed: asyncio.Event = field(default_factory=asyncio.Event)
    _worker: asyncio.Task[None] | None = None
    _ci_tasks: set[asyncio.Task[CIRun]] = field(default_factory=set)

    async def process(self, entry: TrainEntry) -> TrainResult:
        """Add `entry` and wait until it leaves. Cancelling removes it, unless it is landing."""
        if self._closed:
            return _STOPPED
        result = self._results[entry] = asyncio.Future()
        self._waiting.append(entry)
        self._changed.set()
        if not self._worker or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            if entry is self._landing:
                self._landing_cancelled = True
                either: list[asyncio.Future[Any]] = [result, self._worker]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            self._remove(entry, ReviewNotPassed())
            mark_error_as_seen(result)
            raise

    async def close(self) -> None:
        """Remove every entry, and wait for a landing under way and for CI's processes to end."""
        self._closed = self._landing_cancelled = True
        for entry in self._waiting + self._entries:
            if entry is not self._landing:
                self._remove(entry, _STOPPED)
        if running := [task for task in (self._worker, *self._ci_tasks) if task]:
            await asyncio.wait(running)

    async def _work(self) -> None:
        while self._waiting:
            try:
                await self._acquire_lock()
                self._admit_waiting()
                while self._entries:
                    await self._step()
            except Exception as error:
                for entry in self._waiting + self._entries:
                    self._remove(entry, error)
            finally:
                self.lock.release()

    async def _acquire_lock(self) -> None:
        if self.lock.try_acquire():
            return
        text = f"Waiting for another gitteam process to finish landing on {self.lander.target}."
        self.events.emit(Notice(text=text))
        while self._waiting and not self.lock.try_acquire():
            await asyncio.sleep(LOCK_POLL_SECONDS)

    def _admit_waiting(self) -> None:
        self._entries += self._waiting
        self._waiting = []
        self._tip = None
        self._emit_order()

    async def _step(self) -> None:
        self._changed.clear()
        if self._waiting and not self.lock.is_wanted():
            self._admit_waiting()
        self._tip = self._tip or await self.lander.tip()
        chain = await self._update_candidates(self._tip)
        if self._changed.is_set():
            return
        if chain and (proof := chain[0].proof(self.lander.target)):
            await self._land(chain[0], proof)
        elif chain and chain[0].ci_run:
            await self._wait_for_verdict()
        else:
            await self._changed.wait()

    async def _update_candidates(self, tip: str) -> list[TrainEntry]:
        """Build each entry on the one ahead of it, and return those that may land as built."""
        chain: list[TrainEntry] = []
        onto = tip
        for entry in list(self._entries):
            try:
                entry.raise_any_error()
                if entry.review and not entry.has_ship:
                    self._remove(entry, ReviewNotPassed())
                if entry not in self._results:
                    continue
                if not (entry.candidate and entry.candidate.parent == onto):
                    running = [each for each in chain if each.ci_task and not each.ci_task.done()]
                    if len(running) >= self.ci_parallel:
                        entry.drop_candidate()
                    else:
                        await self._rebuild(entry, onto)
                merges = not isinstance(entry.candidate, MergeProblem)
                if merges and entry in self._results and not entry.review_task:
                    entry.start_review().add_done_callback(lambda _: self._changed.set())
                if isinstance(entry.candidate, Candidate) and (not entry.ci_run or entry.ci_run.ok):
                    chain.append(entry)
                    onto = entry.candidate.commit
                elif entry.candidate:
                    await self._remove_if_at_fault(entry, tip)
            except Exception as error:
                self._remove(entry, error)
        return chain

    async def _rebuild(self, entry: TrainEntry, onto: str) -> None:
        candidate = await asyncio.to_thread(self.candidates.build, entry.change, onto)
        if entry not in self._results:
            return
        if ci_task := entry.replace_candidate(candidate, self.ci):
            self._ci_tasks.add(ci_task)
            ci_task.add_done_callback(self._ci_tasks.discard)
            ci_task.add_done_callback(lambda _: self._changed.set())

    async def _remove_if_at_fault(self, entry: TrainEntry, tip: str) -> None:
        """Remove an entry that is red or conflicts on the tip itself, with no entry in between."""
        fault: TrainResult | str | None = None
        if isinstance(entry.candidate, MergeProblem):
            fault = await asyncio.to_thread(self.candidates.merge, entry.change, tip)
        elif entry.candidate and entry.candidate.parent == tip and entry.ci_run:
            fault = CIFailed(entry.ci_run, tip)
        if not isinstance(fault, MergeProblem | CIFailed):
            return
        if await self.lander.tip() == tip:
            self._remove(entry, fault)
        else:
            self._tip = None
            self._changed.set()

    async def _wait_for_verdict(self) -> None:
        """Remove unreviewed entries that delay a ready entry or another process, then wait."""
        ready = [i for i, entry in enumerate(self._entries) if entry.has_ship and entry.ci_run]
        if ready or self.lock.is_wanted():
            ahead = self._entries[: ready[0]] if ready else list(self._entries)
            for entry in ahead:
                if entry.review_task and not entry.has_ship:
                    self._remove(entry, ReviewNotPassed())
        with suppress(TimeoutError):  # Nothing signals that another process wants the lock.
            async with asyncio.timeout(10 * LOCK_POLL_SECONDS):
                await self._changed.wait()

    async def _land(self, entry: TrainEntry, proof: Landing) -> None:
        self._landing, self._landing_cancelled = entry, False
        self._tip = None
        try:
            outcome: LandResult | None = await entry.before_landing(proof)
            if outcome is None and not self._landing_cancelled:
                outcome = await self.lander.land(proof)
            if isinstance(outcome, GateOutcome):
                self._remove(entry, outcome)
            elif self._landing_cancelled:
                self._remove(entry, _STOPPED)
        except Exception as error:
            self._remove(entry, error)
        self._landing = None

    def _remove(self, entry: TrainEntry, result: TrainResult | Exception) -> None:
        """Hand `result` to whoever submitted the entry. An error fails only this entry."""
        if entry not in self._results:
            return
        if isinstance(result, Exception):
            self._results.pop(entry).set_exception(result)
        else:
            self._results.pop(entry).set_result(result)
        entry.drop_candidate()
        queue = self._entries if entry in self._entries else self._waiting
        queue.remove(entry)
        self._emit_order()
        self._changed.set()

    def _emit_order(self) -> None:
        self.events.emit(TrainChanged(task_ids=[entry.task_id for entry in self._entries]))
