"""Tries to land one change: it waits for its turn, and is merged by code where that is possible."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from gitteam.board.task import Landing
from gitteam.events import EventLog, Notice
from gitteam.gate.base import BeforeLanding, Failed, Held
from gitteam.gate.candidate import Change, MergeProblem
from gitteam.gate.conflicts.resolver import Resolver
from gitteam.gate.conflicts.turns import Turns
from gitteam.gate.prechecks import PrecheckResult, Prechecks, format_paths
from gitteam.gate.train.entry import ReviewNotPassed, TrainEntry, TrainResult
from gitteam.gate.verdicts import Verdicts

MAX_MERGES = 8
_NOT_ITS_TURN = Held("withdrawn", "Another change is resolving a conflict in its files.")


@dataclass(kw_only=True)
class Attempts:
    change: Change
    checked: PrecheckResult
    before_landing: BeforeLanding
    process: Callable[[TrainEntry], Awaitable[TrainResult]]
    """Tests and reviews an entry, and lands or holds it."""
    turns: Turns
    resolver: Resolver
    prechecks: Prechecks
    verdicts: Verdicts
    events: EventLog
    _entries: list[TrainEntry] = field(default_factory=list)

    async def run(self) -> tuple[TrainEntry, TrainResult]:
        """Return the last result with its entry, which is the change's or that of its merge."""
        own, merges = self._new_entry(self.change), 0
        while await self._wait_for_turn(own):
            result = await self._process(own)
            if result is _NOT_ITS_TURN:
                continue
            if not (isinstance(result, MergeProblem) and result.conflicts):
                return own, result
            self.turns.join(own.task_id, result.conflicts)
            if self.turns.must_wait(own.task_id, self.checked.files):
                continue
            if not (merged := await self._resolve(result.parent)):
                return own, result
            if (await own.start_review()).verdict != "SHIP":
                break
            if (merges := merges + 1) > MAX_MERGES:
                return own, _target_keeps_changing(result)
            entry = self._new_entry(merged)
            result = await self._process(entry)
            if not (result is _NOT_ITS_TURN or isinstance(result, MergeProblem)):
                return entry, result
        return own, ReviewNotPassed()

    async def aclose(self) -> None:
        """Cancel the reviews that are still running."""
        reviews = [entry.review_task for entry in self._entries if entry.review_task]
        if running := [review for review in reviews if review.cancel()]:
            await asyncio.wait(running)

    def _new_entry(self, change: Change) -> TrainEntry:
        ask_reviewer = partial(self.verdicts.review, change, self.checked.reviewer_notes)
        self._entries.append(TrainEntry(change, self._before_landing, ask_reviewer))
        return self._entries[-1]

    async def _process(self, entry: TrainEntry) -> TrainResult:
        try:
            return await self.process(entry)
        finally:
            self.turns.end_landing(entry.task_id)

    async def _before_landing(self, landing: Landing) -> Held | None:
        # The change may have been in the train already when another one got its turn.
        if not self.turns.begin_landing(self.change.submission.task_id, self.checked.files):
            return _NOT_ITS_TURN
        return await self.before_landing(landing)

    async def _wait_for_turn(self, own: TrainEntry) -> bool:
        """Have the change reviewed while it waits. Return False as soon as it lacks SHIP."""
        if not self.turns.must_wait(own.task_id, self.checked.files):
            return True
        if other := self.turns.ahead_of(own.task_id, self.checked.files):
            text = f"Waiting for {other}, which has a conflict in a file that both change."
            self.events.emit(Notice(task_id=own.task_id, text=text))
        if (await own.start_review()).verdict != "SHIP":
            return False
        await self.turns.wait(own.task_id, self.checked.files)
        return True

    async def _resolve(self, tip: str) -> Change | None:
        merged = await self.resolver.resolve(self.change, tip)
        if not merged:
            return None
        # Set-up can write a registry's password into a lock file.
        as_submitted = Change(replace(merged.submission, commit=merged.commit), tip)
        checked = await asyncio.to_thread(self.prechecks.run, as_submitted)
        return None if checked.leaks else merged


def _target_keeps_changing(conflict: MergeProblem) -> Failed:
    return Failed(
        f"The target keeps changing in {format_paths(conflict.conflicts)}: the change was merged "
        f"with it {MAX_MERGES} times, and each merge was outdated before it could land. Try again "
        "when the target is quiet."
    )
