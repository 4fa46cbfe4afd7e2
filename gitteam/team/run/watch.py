"""Wakes a run when another process writes to its board or its mail."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from watchfiles import awatch

from gitteam.storage import private_dir
from gitteam.team.state.context import Context

_SAFETY_NET_MS = 5_000
"""A push, plain git or a network file system changes things with no event to see."""

_POLL_SECONDS = 1.0


async def watch_for_changes(context: Context, until: asyncio.Event) -> None:
    board_files = {str(path) for path in context.board.watched}

    async def watch(folder: Path, matters: Callable[[str], bool], recursive: bool) -> None:
        async for _ in awatch(
            private_dir(folder),
            watch_filter=lambda _, path: matters(path),
            recursive=recursive,
            stop_event=until,
            debounce=100,
            step=25,
            rust_timeout=_SAFETY_NET_MS,
            yield_on_timeout=True,
        ):
            context.changed.set()

    try:
        async with asyncio.TaskGroup() as watches:
            watches.create_task(watch(context.paths.state, board_files.__contains__, False))
            watches.create_task(watch(context.paths.mail, bool, True))
    except* (OSError, RuntimeError):
        # Editors often use up the system's file watches, and `gitteam stop` must still be heard.
        while not until.is_set():
            await asyncio.sleep(_POLL_SECONDS)
            context.changed.set()
