"""Groups the train's entries into batches, and decides which of them CI tests now."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from gitteam.gate.train.batch import Batch
from gitteam.gate.train.entry import TrainEntry
from gitteam.gate.train.sizing import BatchSizing


@dataclass
class Lineup:
    """Takes the entries in order, once. The train makes a new one after each event."""

    sizing: BatchSizing
    start_ci: Callable[[Batch], None]
    batches: list[Batch] = field(default_factory=list)
    """These are running or green, and each is built on the one before it."""
    _next: list[TrainEntry] = field(default_factory=list)
    """The members so far of the batch that follows those."""
    _next_size: int | None = None
    """This is None if that batch began with what is left of an earlier one."""
    _is_full: bool = False
    """Nothing more is built, for lack of a CI slot or of verdicts, or to split a red batch."""

    def make_room(self, rest: Sequence[TrainEntry]) -> bool:
        """Tell whether the first of `rest` is to be built now, in the next batch or a new one."""
        if self._is_full:
            return False
        if 0 < len(self._next) < (self._next_size or self.sizing.size) and rest[0].can_share_ci:
            return True
        self.end_batch()
        ready = len(list(takewhile(lambda entry: entry.can_share_ci, rest)))
        self._next_size = self.sizing.size_of_next(ready) if ready else 1
        has_slot = self._has_slot(is_lone=len(rest) == 1)
        self._is_full = not has_slot or self._waits_for_reviews(rest, ready)
        return not self._is_full

    def add(self, entry: TrainEntry) -> None:
        """Add an entry that is built on the one before it, and is not known to be red."""
        self._next.append(entry)
        if entry.ci_task:
            self.end_batch()

    def add_red(self, entry: TrainEntry) -> None:
        """Stop at a red batch, and test its first half once everything ahead of it has landed."""
        if not (self._next or entry.shares_ci):
            return
        self._is_full = True
        half = (len(self._next) + 1) // 2
        self._next = [] if self.batches else self._next[:half]
        self.end_batch()

    def end_batch(self) -> None:
        if not self._next:
            return
        batch, self._next, self._next_size = Batch(self._next), [], None
        self.batches.append(batch)
        if not batch.last.ci_task:
            self.start_ci(batch)

    def _waits_for_reviews(self, rest: Sequence[TrainEntry], ready: int) -> bool:
        """Tell whether verdicts that are on their way would make a larger batch."""
        if self.sizing.size == 1 or ready >= self.sizing.size or all(e.has_ship for e in rest):
            return False
        if rest[0].has_ship:  # It waits no longer than the CI runs that are under way.
            return any(batch.is_running for batch in self.batches)
        return len(rest) > 1 or bool(self.batches)

    def _has_slot(self, is_lone: bool) -> bool:
        running = [batch for batch in self.batches if batch.is_running]
        if len(running) >= self.sizing.slots:
            return False
        shared = [batch for batch in running if len(batch.members) > 1]
        return is_lone or len(shared) < self.sizing.slots_for_batches
