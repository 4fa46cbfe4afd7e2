"""Helps asyncio code finish work despite cancellation, and wait for a file lock."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

from gitteam.storage import file_lock

_T = TypeVar("_T")
_P = ParamSpec("_P")
POLL_SECONDS = 0.1


async def run_to_completion(work: Awaitable[_T]) -> _T:
    """Await `work`, and delay any cancellation until it is done."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])


async def in_thread(call: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Run `call` in a thread. A thread cannot be stopped, so a cancellation waits for it."""
    return await run_to_completion(asyncio.to_thread(call, *args, **kwargs))


@asynccontextmanager
async def async_file_lock(lock: Path | None) -> AsyncIterator[None]:
    """Hold the file lock at `lock`, if one is given. Poll for it, so as not to block the loop."""
    with ExitStack() as stack:
        while lock is not None:
            try:
                stack.enter_context(file_lock(lock, wait=False))
                break
            except BlockingIOError:
                await asyncio.sleep(POLL_SECONDS)
        yield
