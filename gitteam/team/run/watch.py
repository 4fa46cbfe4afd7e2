"""Notices changes that others make: on this machine through files, in other clones by a sync."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from watchfiles import awatch

from gitteam.board.board import Board
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.storage import private_dir

SYNC_SECONDS = 15.0
_POLL_SECONDS = 1.0
# A push, plain git or a network file system can change the board with no file event.
_LONGEST_WAIT_MS = 5_000


@asynccontextmanager
async def waking_on_changes(board: Board, wake: asyncio.Event) -> AsyncIterator[None]:
    """Set `wake` whenever another process writes to the team's board or mail."""
    board_files, stop = {str(path) for path in board.watched}, asyncio.Event()

    async def watch(folder: Path, matters: Callable[[str], bool], recursive: bool) -> None:
        async for _ in awatch(
            private_dir(folder),
            watch_filter=lambda _, path: matters(path),
            recursive=recursive,
            stop_event=stop,
            debounce=100,
            step=25,
            rust_timeout=_LONGEST_WAIT_MS,
            yield_on_timeout=True,
        ):
            wake.set()

    async def watch_or_poll() -> None:
        try:
            async with asyncio.TaskGroup() as watches:
                watches.create_task(watch(board.paths.state, board_files.__contains__, False))
                watches.create_task(watch(board.paths.mail, bool, True))
        except* (OSError, RuntimeError):
            # Editors often use up the system's file watches, and `gitteam stop` must still work.
            while not stop.is_set():
                await asyncio.sleep(_POLL_SECONDS)
                wake.set()

    watching = asyncio.create_task(watch_or_poll())
    try:
        yield
    finally:
        stop.set()
        await asyncio.gather(watching, return_exceptions=True)


@asynccontextmanager
async def kept_in_sync(board: Board, events: EventLog) -> AsyncIterator[None]:
    """Sync a shared board with its remote before the block, at intervals, and after it."""
    remote = await asyncio.to_thread(lambda: board.shared_with)
    if not remote:
        yield
        return
    warned: set[str] = set()

    async def sync() -> None:
        try:
            remarks = (await asyncio.to_thread(board.sync)).remarks
        except GitteamError as error:
            remarks = [f"The board is not in step with {remote}: {error}"]
        for remark in set(remarks) - warned:
            warned.add(remark)
            events.warn(remark)

    async def repeat() -> None:
        while True:
            await asyncio.sleep(SYNC_SECONDS)
            await sync()

    await sync()
    repeating = asyncio.create_task(repeat())
    try:
        yield
    finally:
        repeating.cancel()
    await sync()
