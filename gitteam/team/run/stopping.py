"""`gitteam stop`, for the stretches in which no run is reading control mail."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gitteam.errors import Refused
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN

_POLL_SECONDS = 0.5


def forget_old_orders(mailbox: Mailbox) -> None:
    """Orders for a run that has ended are not for the next."""
    mailbox.mark_read(RUN, [message.id for message in mailbox.unread(RUN)])


@asynccontextmanager
async def stoppable(mailbox: Mailbox) -> AsyncIterator[None]:
    async def listen() -> None:
        while not any(m.kind == "stop" for m in await asyncio.to_thread(mailbox.unread, RUN)):
            await asyncio.sleep(_POLL_SECONDS)
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            listening = asyncio.create_task(listen())
            try:
                yield
            finally:
                listening.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
        raise Refused("It was stopped.") from None
