"""Wakes a run when another process writes to its board or its mail."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from watchfiles import awatch

from gitteam.storage import private_dir
from gitteam.team.context import Context

_SAFETY_NET_MS = 5_000
"""A push, plain git or a network file system changes things with no event to see."""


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

    await asyncio.gather(
        watch(context.paths.state, board_files.__contains__, recursive=False),
        watch(context.paths.mail, bool, recursive=True),
    )
