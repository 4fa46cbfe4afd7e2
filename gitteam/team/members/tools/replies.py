"""Waits for the reply to a message, and gives up early when none can come.

The wait takes nothing out of the mailbox. The reply enters the conversation as all mail does, so
it arrives once, even after a crash.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from gitteam.config import LEAD, USER
from gitteam.mailbox.message import QUIET, Message
from gitteam.team.state.mail_router import MailInbox, MailRouter

LONGEST_WAIT_SECONDS = 600
_POLL_SECONDS = 0.2
_LATER = "A later reply will come as mail. Go on without it."


async def wait_for_reply(inbox: MailInbox, sent: Sequence[Message], seconds: float) -> str:
    """Wait for the first reply to any of the messages, and say how the wait ended."""
    seconds = min(seconds, LONGEST_WAIT_SECONDS)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not (ending := await _ending(inbox, sent)):
                await asyncio.sleep(_POLL_SECONDS)
            return ending
    return f"No reply came within {seconds:g} s. {_LATER}"


async def _ending(inbox: MailInbox, sent: Sequence[Message]) -> str:
    mail = inbox.router
    # This is noted first, because a member may reply and end its turn while the mail is read.
    working = set(mail.roster.busy)
    unread = await mail.unread()
    arrived = [each for each in unread if each.kind != QUIET and inbox.accepts(each)]
    for message in arrived:
        if any(message.sender == each.recipient for each in sent):
            return f"Mail from {message.sender} has come, and follows."
    for message in arrived:
        # Members that wait for each other in a circle would all run out of time.
        if message.sender == USER or (message.sender, message.recipient) in mail.awaited:
            return f"The wait ended for mail from {message.sender}, which follows. {_LATER}"
    working |= mail.roster.busy
    reasons = [_why_no_reply(mail, each, working, each in unread) for each in sent]
    return " ".join([*reasons, _LATER]) if all(reasons) else ""


def _why_no_reply(mail: MailRouter, sent: Message, working: set[str], is_unread: bool) -> str:
    member = sent.recipient
    if member in (USER, LEAD, *working):
        return ""
    if not is_unread:
        return f"{member} has read it and is idle, but has not replied."
    task = mail.board.last_seen.get(mail.destination(sent) or "")
    if member in mail.roster.shut_down or not task or task.status in ("pending", "parked"):
        return f"{member} is not at work, and will read it only with a task."
    if mail.roster.is_full:
        return f"{member} is idle, and can read it only when a place on the team is free."
    return ""
