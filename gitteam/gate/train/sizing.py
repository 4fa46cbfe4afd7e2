"""Chooses how many changes share a CI run, from how many were red of late."""

import math
from collections import deque

_REDS_THAT_SHRINK = 3
_CHANGES_UNTIL_A_RED_IS_FORGOTTEN = 32


class BatchSizing:
    def __init__(self, ci_batch: int, ci_parallel: int) -> None:
        self.limit = ci_batch
        self.slots = ci_parallel
        self._judged = 0
        self._judged_before_red: deque[int] = deque(maxlen=_REDS_THAT_SHRINK)

    def record_green(self, changes: int) -> None:
        self._judged += changes

    def record_red(self) -> None:
        self._judged_before_red.append(self._judged)
        self._judged += 1

    @property
    def size(self) -> int:
        """Three quarters of the mean distance between the last red changes, within the limit.

        Near that size, what a green batch saves best outweighs the cost of splitting a red one.
        """
        if len(self._judged_before_red) < _REDS_THAT_SHRINK:
            return self.limit
        mean_distance = (self._judged - self._judged_before_red[0]) / _REDS_THAT_SHRINK
        return max(1, min(self.limit, int(0.75 * mean_distance)))

    @property
    def slots_for_batches(self) -> int:
        """After a red change, half the slots: a run that is built on a red batch is wasted."""
        reds = self._judged_before_red
        if reds and self._judged - reds[-1] <= _CHANGES_UNTIL_A_RED_IS_FORGOTTEN:
            return math.ceil(self.slots / 2)
        return self.slots

    def size_of_next(self, ready: int) -> int:
        """Leave no single change over, since that would take a slot to be tested on this batch."""
        if ready == self.size + 1 and self.size > 2:
            return self.size - 1
        return self.size
