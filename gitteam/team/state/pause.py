"""Pausing a run."""

import asyncio


class PauseSwitch:
    """While it is on, every agent waits before its next model call and nothing lands."""

    def __init__(self) -> None:
        self._running = asyncio.Event()
        self._running.set()

    @property
    def on(self) -> bool:
        return not self._running.is_set()

    def set(self, on: bool) -> None:
        if on:
            self._running.clear()
        else:
            self._running.set()

    async def wait(self) -> None:
        await self._running.wait()
