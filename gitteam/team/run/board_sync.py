"""Keeps a shared board in step with its remote while a session lasts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gitteam.errors import GitteamError
from gitteam.team.state.context import Session

SYNC_SECONDS = 15.0


@asynccontextmanager
async def kept_in_sync(session: Session) -> AsyncIterator[None]:
    """Claims reach the remote by themselves. Every other change travels here."""
    remote = await asyncio.to_thread(lambda: session.board.shared_with)
    if not remote:
        yield
        return
    told: set[str] = set()

    async def sync() -> None:
        try:
            remarks = (await asyncio.to_thread(session.board.sync)).remarks
        except GitteamError as error:
            remarks = [f"The board is not in step with {remote}: {error}"]
        for remark in set(remarks) - told:
            told.add(remark)
            session.notice(remark)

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
