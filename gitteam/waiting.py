"""Waiting that a cancellation does not cut short, and waiting for a turn."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

from gitteam.storage import file_lock

_T = TypeVar("_T")
_P = ParamSpec("_P")
POLL_SECONDS = 0.1


async def to_its_end(work: Awaitable[_T]) -> _T:
    """A cancellation takes effect only once `work` is done."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])


async def in_thread(call: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """A thread cannot be cancelled, so whoever cleans up must wait for it."""
    return await to_its_end(asyncio.to_thread(call, *args, **kwargs))


@asynccontextmanager
async def turn(lock: Path | None) -> AsyncIterator[None]:
    with ExitStack() as held:
        while lock:
            try:
                held.enter_context(file_lock(lock, wait=False))
                break
            except BlockingIOError:
                await asyncio.sleep(POLL_SECONDS)
        yield
