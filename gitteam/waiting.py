"""Helps asyncio code keep time, finish work despite cancellation, and wait for a file lock."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import ParamSpec, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from gitteam.clock import awake_time
from gitteam.storage import file_lock

_T = TypeVar("_T")
_P = ParamSpec("_P")
POLL_SECONDS = 0.1
_loops_on_awake_time: WeakSet[asyncio.AbstractEventLoop] = WeakSet()
_workspace_threads = WeakKeyDictionary[asyncio.AbstractEventLoop, ThreadPoolExecutor]()


def leave_out_suspended_time() -> None:
    """Make the running loop's time-outs, libraries' too, stand still while gitteam is suspended."""
    loop = asyncio.get_running_loop()
    if loop not in _loops_on_awake_time:
        _loops_on_awake_time.add(loop)
        offset = loop.time() - awake_time()
        # The loop may be a caller's, so it is too late to choose its class.
        loop.time = lambda: awake_time() + offset  # type: ignore[method-assign]


async def run_to_completion(work: Awaitable[_T]) -> _T:
    """Await `work`, and delay any cancellation until it is done."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        mark_error_as_seen(task)


def mark_error_as_seen(done: asyncio.Future[_T]) -> None:
    """Keep asyncio from printing the error of work whose result is no longer wanted."""
    if not done.cancelled():
        done.exception()


async def in_thread(call: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Run `call` in a thread. A thread cannot be stopped, so a cancellation waits for it.

    This is for work on a workspace, which can take minutes. It has threads of its own, so that
    the board, the mail and the memory cap, which use `asyncio.to_thread`, never queue behind it.
    """
    loop = asyncio.get_running_loop()
    if loop not in _workspace_threads:
        _workspace_threads[loop] = ThreadPoolExecutor(thread_name_prefix="workspace")
    work = partial(copy_context().run, partial(call, *args, **kwargs))
    return await run_to_completion(loop.run_in_executor(_workspace_threads[loop], work))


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
