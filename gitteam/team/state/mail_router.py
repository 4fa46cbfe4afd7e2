"""Sends a run's mail, and decides which conversation each message enters."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent.base import Note
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import QUIET, Message
from gitteam.team.state.mail_remarks import MailRemarks, note_id
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_mail import about_task
from gitteam.text import block_quote

GITTEAM = "gitteam"
"""The sender of mail that gitteam itself writes."""


@dataclass
class MailRouter:
    mailbox: Mailbox
    board: RunBoard
    roster: Roster
    wake: asyncio.Event
    remarks: MailRemarks | None = None
    """None in a chat or debate, which no task hears."""
    awaited: set[tuple[str, str]] = field(default_factory=set)
    """Each member that waits for a reply, with the member who has yet to send it."""
    _looking: asyncio.Lock = field(default_factory=asyncio.Lock)
    _looks_begun: int = 0
    _last_look: tuple[int, Sequence[Message]] = (0, ())

    async def members(self) -> list[str]:
        return await asyncio.to_thread(self.mailbox.members)

    async def join(self, member: str) -> None:
        await asyncio.to_thread(self.mailbox.join, member)

    async def send(self, sender: str, recipient: str, text: str, **fields: Any) -> Message:
        message = await asyncio.to_thread(self.mailbox.send, sender, recipient, text, **fields)
        if message.kind != QUIET:
            self.awaited.discard((recipient, sender))
        self.wake.set()
        return message

    async def send_about(self, task: Task, sender: str, to: str, text: str, **fields: Any) -> None:
        await self.send(sender, to, text, **about_task(task), **fields)

    async def unread(self) -> list[Message]:
        """List what the lead and the teammates have yet to read, oldest first."""
        messages = await self._look()
        for message in messages:
            # The lead may be busy, and no change may land unheard while its mail waits.
            if message.recipient == LEAD:
                await self.record(message, message.task_id)
        return messages

    async def _look(self) -> list[Message]:
        """Callers that wait together share one look, which begins after they have all asked."""
        begun_before = self._looks_begun
        async with self._looking:
            if self._last_look[0] <= begun_before:
                self._looks_begun += 1
                messages = await asyncio.to_thread(self.mailbox.unread_of_all, but=USER)
                self._last_look = (self._looks_begun, messages)
            return list(self._last_look[1])

    async def record(self, message: Message, task_id: str | None) -> None:
        if self.remarks:
            await self.remarks.record(message, task_id)

    async def mark_read(self, message: Message) -> None:
        await asyncio.to_thread(self.mailbox.mark_read, message.recipient, [message.id])

    async def drop_old_notices(self) -> None:
        """Mark as read the quiet mail of earlier runs, unless it is about an unfinished task."""
        for message in await self.unread():
            about = self.board.last_seen.get(message.task_id or "")
            if message.kind == QUIET and (about is None or about.finished):
                await self.mark_read(message)

    async def drop_stale_idle_notices(self, unread: Sequence[Message]) -> list[Message]:
        """Mark as read each that a later one repeats or that no longer holds. Return the rest."""
        notices = [m for m in unread if m.kind == QUIET and m.recipient == LEAD and not m.task_id]
        latest = {notice.sender: notice for notice in notices}
        stale = [m for m in notices if m is not latest[m.sender] or m.sender in self.roster.busy]
        if notices and all(task.finished for task in self.board.last_seen.values()):
            stale = notices  # No work is left that an idle member could take.
        for notice in stale:
            await self.mark_read(notice)
        return [message for message in unread if message not in stale]

    def destination(self, message: Message) -> str | None:
        """Return the id of the task in whose conversation a message belongs, if there is one."""
        if message.recipient == LEAD:
            return None
        about = self.board.last_seen.get(message.task_id or "")
        if message.kind == QUIET or (message.task_id and not (about and about.finished)):
            return message.task_id
        return self.roster.latest_task.get(message.recipient)

    def task_inbox(self, task_id: str, *, peers_only: bool = False) -> "MailInbox":
        def accepts(message: Message) -> bool:
            if peers_only and message.sender == USER:
                return False
            return self.destination(message) == task_id

        return MailInbox(self, accepts, task_id)

    def member_inbox(self, member: str) -> "MailInbox":
        """Make the inbox of the lead, or of a teammate that has had no task yet."""
        return MailInbox(self, lambda m: m.recipient == member and self.destination(m) is None)

    async def person_wrote_to(self, task_id: str) -> bool:
        return any(m.sender == USER and self.destination(m) == task_id for m in await self.unread())


@dataclass
class MailInbox:
    """The mail of one conversation, for one turn."""

    router: MailRouter
    accepts: Callable[[Message], bool]
    task_id: str | None = None
    delivered: list[Message] = field(default_factory=list)
    _offered: list[Message] = field(default_factory=list)

    async def unread(self) -> list[Note]:
        own = [message for message in await self.router.unread() if self.accepts(message)]
        self._offered = await self.router.drop_stale_idle_notices(own)
        return [Note(note_id(m), self._as_prompt(m), quiet=m.kind == QUIET) for m in self._offered]

    async def mark_read(self, ids: Sequence[str]) -> None:
        for message in self._offered:
            if note_id(message) in ids:
                await self.router.record(message, self.task_id)
                await self.router.mark_read(message)
                self.delivered.append(message)

    @property
    def trace_id(self) -> str | None:
        """The trace that a reply continues: that of the last message read."""
        return (self.delivered[-1].trace_id or self.delivered[-1].id) if self.delivered else None

    @property
    def heard_from_person(self) -> bool:
        return any(message.sender == USER for message in self.delivered)

    async def forward_reply(self, member: str, reply: str) -> None:
        """Mail the model's plain reply to the person, if they wrote, and to members who wait."""
        if not reply.strip():
            return
        waiting = {asker for asker, asked in self.router.awaited if asked == member}
        if waiting:  # The reply cannot answer a message that has not been read.
            waiting -= {m.sender for m in await self.router.unread() if m.recipient == member}
        for sender in dict.fromkeys(message.sender for message in self.delivered):
            if sender == USER or sender in waiting:
                await self.router.send(member, sender, reply, trace_id=self.trace_id)

    def _as_prompt(self, message: Message) -> str:
        sender = "the person (`user`)" if message.sender == USER else message.sender
        about = f" about task {message.task_id}" if message.task_id else ""
        parts = [f"Mail from {sender}{about}:", block_quote(message.full_text)]
        if (message.sender, message.recipient) in self.router.awaited:
            parts.append(f"{sender} is waiting for your reply.")
        return "\n".join(parts)
