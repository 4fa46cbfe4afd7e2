"""Waits until a provider's rate or usage limit resets."""

import asyncio
import time
from collections.abc import Callable

from gitteam.model.errors import ModelError, RateLimited

SHORTEST_WAIT_SECONDS = 3.0
# The event loop's clock stands still while the machine sleeps, and the reset does not.
_CHECK_SECONDS = 30.0
_SAME_RESET_SECONDS = 60.0


class UsageLimits:
    def __init__(self) -> None:
        self.on_reached: Callable[[str, float], None] | None = None
        """Takes the cause and the reset's time. Unless a run sets it, a call fails at a limit."""
        self._reset = 0.0

    @property
    def is_waiting(self) -> bool:
        return time.time() < self._reset

    async def wait_out(self, error: RateLimited) -> None:
        reset = time.time() + max(error.retry_after, SHORTEST_WAIT_SECONDS)
        text = f"{error} The limit resets at {local_time(reset)}."
        if not self.on_reached:
            raise ModelError(f"{text} That is in {error.retry_after:.0f} s; try again then.")
        # Several agents meet the same limit, and the person is told once.
        if not (self.is_waiting and abs(reset - self._reset) < _SAME_RESET_SECONDS):
            self._reset = reset
            self.on_reached(text, reset)
        while (left := reset - time.time()) > 0:
            await asyncio.sleep(min(left, _CHECK_SECONDS))


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(moment))
