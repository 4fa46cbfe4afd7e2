"""The merge train: it tests several changes at once and lands them in order.

Each entry's candidate is built on the candidate ahead of it. One CI run tests a batch: a single
entry, or with `ci_batch` several that have SHIP. The rules are:

- The first batch lands once CI is green on its last candidate and each member has SHIP.
  Those behind it that are ready too may land in the same move of the target.
- The first half of a red batch is tested on its own, until a single entry is left that is red.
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
from gitteam.gate.base import Failed, Landed, Lander
from gitteam.gate.candidate import Candidate, Candidates, MergeProblem
from gitteam.gate.ci import CI, CIRun
from gitteam.gate.train.batch import Batch
from gitteam.gate.train.entry import CIFailed, ReviewNotPassed, TrainEntry, TrainResult
from gitteam.gate.train.landing import land_batch, ready_to_land
from gitteam.gate.train.lineup import Lineup
from gitteam.gate.train.lock import TargetLock
from gitteam.gate.train.moves import TargetMoves
from gitteam.gate.train.sizing import BatchSizing
from gitteam.waiting import mark_error_as_seen

LOCK_POLL_SECONDS = 0.1
_STOPPED = Failed("gitteam stopped before the change could land.")


@dataclass
class Train:
    candidates: Candidates
    ci: CI
    sizing: BatchSizing
    lander: Lander
    lock: TargetLock
    moves: TargetMoves
    events: EventLog
    _waiting: list[TrainEntry] = field(default_factory=list)
    _entries: list[TrainEntry] = field(default_factory=list)
    _results: dict[TrainEntry, asyncio.Future[TrainResult]] = field(default_factory=dict)
    """Holds each entry, waiting or admitted, until it leaves."""
    _landing: list[TrainEntry] = field(default_factory=list)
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
            if entry in self._landing:
                entry.withdrawn = True
                either: list[asyncio.Future[Any]] = [result, self._worker]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            self._remove(entry, ReviewNotPassed())
            mark_error_as_seen(result)
            raise

    async def close(self) -> None:
        """Remove every entry, and wait for a landing under way and for CI's processes to end."""
        self._closed = True
        for entry in self._waiting + self._entries:
            entry.withdrawn = True
            if entry not in self._landing:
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
        self.moves.record_tip(self._tip, self._entries)
        if held := self.moves.hold(self.lander.target):
            for entry in list(self._entries):
                self._remove(entry, held)
        batches = await self._update_candidates(self._tip)
        if self._changed.is_set():
            return
        if ready := ready_to_land(self.lander, batches):
            await self._land(ready)
        elif not batches or batches[0].last.ci_run:
            await self._wait_for_verdict()
        else:
            await self._changed.wait()

    async def _update_candidates(self, tip: str) -> list[Batch]:
        """Build each entry on the one ahead of it, and return those that may land as built."""
        if self.sizing.size > 1:
            self._move_shipped_entries_up()
        lineup = Lineup(self.sizing, self._start_ci)
        onto = tip
        entries = list(self._entries)
        for position, entry in enumerate(entries):
            try:
                entry.raise_any_error()
                if entry.review and not entry.has_ship:
                    self._remove(entry, ReviewNotPassed())
                if entry not in self._results:
                    continue
                if not (entry.candidate and entry.candidate.parent == onto):
                    if lineup.make_room(entries[position:]):
                        await self._rebuild(entry, onto)
                    else:
                        entry.drop_candidate()
                merges = not isinstance(entry.candidate, MergeProblem)
                if merges and entry in self._results and not entry.review_task:
                    entry.start_review().add_done_callback(lambda _: self._changed.set())
                if isinstance(entry.candidate, Candidate) and not entry.is_red:
                    lineup.add(entry)
                    onto = entry.candidate.commit
                elif entry.candidate:
                    if entry.is_red:
                        lineup.add_red(entry)
                    await self._remove_if_at_fault(entry, tip)
            except Exception as error:
                self._remove(entry, error)
        lineup.end_batch()
        return lineup.batches

    def _move_shipped_entries_up(self) -> None:
        """Among the entries that wait for a CI slot, put first those that can fill a batch."""
        built = [i for i, entry in enumerate(self._entries) if entry.candidate]
        start = built[-1] + 1 if built else 0
        order = sorted(self._entries[start:], key=lambda entry: not entry.has_ship)
        if order != self._entries[start:]:
            self._entries[start:] = order
            self._emit_order()

    async def _rebuild(self, entry: TrainEntry, onto: str) -> None:
        candidate = await asyncio.to_thread(self.candidates.build, entry.change, onto)
        if entry in self._results:
            entry.replace_candidate(candidate)

    def _start_ci(self, batch: Batch) -> None:
        if ci_task := batch.start_ci(self.ci):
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
        if await self.lander.tip() != tip:
            self._tip = None
            self._changed.set()
            return
        if isinstance(fault, CIFailed):
            self.sizing.record_red()
            self.moves.record_run_in_time(tip)
        self._remove(entry, fault)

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

    async def _land(self, ready: dict[TrainEntry, Landing]) -> None:
        members, proofs = list(ready), list(ready.values())
        self._landing, self._tip = members, None
        try:
            results = await land_batch(self.lander, members, proofs)
        finally:
            self._landing = []
        if isinstance(last := results.get(members[-1]), Landed):
            self.sizing.record_green(len(members))
            self.moves.record_run_in_time(last.landing.commit)
        elif results:
            self.moves.record_run_in_time(proofs[0].parent)
        for entry in members:
            if entry in results or entry.withdrawn:
                self._remove(entry, results.get(entry, _STOPPED))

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
        task_ids = [entry.task_id for entry in self._entries]
        could_batch = self.lander.lands_batches and self.sizing.limit == 1
        self.events.emit(TrainChanged(task_ids=task_ids, could_batch=could_batch))
