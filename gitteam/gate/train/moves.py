"""Notices when others move the target so often that no CI run ends in time."""

import asyncio
from collections.abc import Sequence

from gitteam.gate.base import Held
from gitteam.gate.train.entry import TrainEntry

MOST_LOST_RUNS = 8
_LEAST_QUIET_SECONDS = 1.0


class TargetMoves:
    """After too many lost runs in a row, CI waits until the target has been quiet for a while.

    That while is as long as the longest lost run, and doubles with each further one.
    """

    def __init__(self) -> None:
        self._tip: str | None = None
        self._moved_at = 0.0
        self._lost_runs = 0
        self._longest_run = _LEAST_QUIET_SECONDS

    def record_run_in_time(self, tip: str) -> None:
        """Start counting anew, since a run decided on a change. That left the target at `tip`."""
        self._tip, self._lost_runs, self._longest_run = tip, 0, _LEAST_QUIET_SECONDS

    def record_tip(self, tip: str, entries: Sequence[TrainEntry]) -> None:
        if tip == self._tip:
            return
        self._tip, self._moved_at = tip, asyncio.get_running_loop().time()
        if starts := [entry.ci_started for entry in entries if entry.ci_task]:
            self._lost_runs += 1
            self._longest_run = max(self._longest_run, self._moved_at - max(starts))

    def hold(self, target: str) -> Held | None:
        if self._lost_runs < MOST_LOST_RUNS:
            return None
        quiet_seconds = self._longest_run * 2 ** (self._lost_runs - MOST_LOST_RUNS)
        if asyncio.get_running_loop().time() >= self._moved_at + quiet_seconds:
            return None
        return Held(
            "moving",
            f"{target} keeps moving: it got other commits during {MOST_LOST_RUNS} CI runs in a "
            "row, and only a tested tree lands. The change is kept, and is tested again once "
            f"{target} stays still. Pause those commits, or set another `target`.",
        )
