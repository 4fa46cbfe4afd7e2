"""Spaces out the team's requests, to stay under rate limits and to share the prompt cache."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress

WARM_UP_SECONDS = 0.75
SLOW_SECONDS = 10
SLOW_SPACING_SECONDS = 0.25


class Pacer:
    def __init__(self) -> None:
        self._next_start = 0.0
        self._slow_until = 0.0
        self._queue = asyncio.Lock()
        self._prefixes: dict[Hashable, asyncio.Event] = {}

    def hold(self, seconds: float) -> None:
        """Start nothing for this long, and then one request at a time for a while."""
        self._next_start = max(self._next_start, time.monotonic() + seconds)
        self._slow_until = self._next_start + SLOW_SECONDS

    @asynccontextmanager
    async def starting(self, prefix: Hashable) -> AsyncIterator[None]:
        """Wait until a request may start. Leave the block when its response begins.

        Only then is `prefix` cached, so other requests with that prefix wait a little for it.
        """
        if cached := self._prefixes.get(prefix):
            with suppress(TimeoutError):
                async with asyncio.timeout(WARM_UP_SECONDS):
                    await cached.wait()
            cached.set()
        else:
            cached = self._prefixes[prefix] = asyncio.Event()
        try:
            await self._wait_in_line()
            yield
        finally:
            cached.set()

    async def _wait_in_line(self) -> None:
        async with self._queue:
            while (wait := self._next_start - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            if time.monotonic() < self._slow_until:
                self._next_start = time.monotonic() + SLOW_SPACING_SECONDS
