"""Pausing: every agent waits before its next model call."""

import asyncio


class PauseSwitch:
    def __init__(self) -> None:
        self._released = asyncio.Event()
        self._released.set()

    @property
    def on(self) -> bool:
        return not self._released.is_set()

    def set(self, on: bool) -> None:
        if on:
            self._released.clear()
        else:
            self._released.set()

    async def wait(self) -> None:
        await self._released.wait()
