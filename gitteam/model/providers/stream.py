"""Reads an SDK's stream of events into a reply, and gives up on one that makes no progress."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, Protocol

import httpx2

from gitteam.model.base import Reply
from gitteam.model.errors import ModelError
from gitteam.model.prices import Usage

THINKING_FACTOR = 10
"""A model that may be thinking gets this many times `model_timeout` to send something of use."""


class Events(Protocol):
    response: httpx2.Response

    def __aiter__(self) -> AsyncIterator[Any]: ...

    async def close(self) -> None: ...


class Builder(Protocol):
    received: int

    @property
    def usage(self) -> Usage: ...

    def add(self, event: dict[str, Any]) -> None: ...

    def build(self) -> Reply:
        """Return the reply, or raise ValueError if it is incomplete."""


@dataclass(frozen=True)
class Stream:
    events: Events
    builder: Builder
    seconds_without_content: float
    as_model_error: Callable[[Exception], ModelError]

    @property
    def usage(self) -> Usage:
        return self.builder.usage

    @property
    def received(self) -> int:
        return self.builder.received

    async def read(self) -> Reply:
        try:
            try:
                await self._add_events()
            finally:
                await self.events.close()
            return self.builder.build()
        except Exception as error:
            raise self.as_model_error(error) from error

    async def _add_events(self) -> None:
        loop, is_empty = asyncio.get_running_loop(), True
        async with asyncio.timeout(self.seconds_without_content) as limit:
            async for event in self.events:
                before, is_empty = self.received, False
                self.builder.add(event)
                if self.received > before and not limit.expired():
                    limit.reschedule(loop.time() + self.seconds_without_content)
        kind = self.events.response.headers.get("content-type", "").partition(";")[0]
        if is_empty and kind in ("text/html", "application/json"):
            raise ValueError(
                f"it is {kind}, not a stream of events. Check that the address is that of the "
                "model's API, and that the server can stream"
            )
