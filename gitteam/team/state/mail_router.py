"""Which conversation a message enters, and whether it wakes that conversation."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent.base import Note
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.mailbox.message import Message
from gitteam.team.state.context import Session
from gitteam.team.state.roster import Roster

GITTEAM = "gitteam"
"""The sender of what code, not a member, has to say."""

QUIET = "notice"
"""The kind of mail that is worth knowing but not worth a model call of its own."""


class MailRouter:
    def __init__(self, context: Session, seats: Roster) -> None:
        self.context = context
        self.seats = seats
        self.sent: Counter[str] = Counter()
        self.tasks: Mapping[str, Task] = {}
        """The board as the run last saw it."""

    async def send(self, sender: str, recipient: str, text: str, **fields: Any) -> Message:
        mailbox = self.context.mailbox
        message = await asyncio.to_thread(mailbox.send, sender, recipient, text, **fields)
        self.context.changed.set()
        return message

    async def send_about(self, task: Task, sender: str, to: str, text: str, **fields: Any) -> None:
        await self.send(
            sender,
            to,
            text,
            task_id=task.id,
            task_type=task.type,
            dependencies=task.after,
            acceptance_criteria=task.acceptance,
            status=task.status,
            **fields,
        )

    async def unread(self) -> list[Message]:
        """What the lead and the teammates have yet to read."""
        mailbox = self.context.mailbox

        def collect() -> list[Message]:
            members = (name for name in mailbox.members() if name != USER)
            return sorted(
                (m for name in members for m in mailbox.unread(name)), key=lambda m: m.time
            )

        return await asyncio.to_thread(collect)

    async def drop_old_notices(self) -> None:
        """Who was idle in an earlier run, or what a finished task overlapped, is news to nobody."""
        for message in await self.unread():
            about = self.tasks.get(message.task_id or "")
            if message.kind == QUIET and (about is None or about.finished):
                mark_read = self.context.mailbox.mark_read
                await asyncio.to_thread(mark_read, message.recipient, [message.id])

    def destination(self, message: Message) -> str | None:
        """The task whose conversation `message` belongs in, if there is one yet."""
        if message.recipient == LEAD:
            return None
        about = self.tasks.get(message.task_id or "")
        if message.task_id and not (about and about.finished):
            return message.task_id
        if message.kind == QUIET:
            return message.task_id
        return self.seats.latest.get(message.recipient)

    def task_inbox(self, task_id: str, *, peers_only: bool = False) -> "MailInbox":
        def accepts(message: Message) -> bool:
            return self.destination(message) == task_id and not (
                peers_only and message.sender == USER
            )

        return MailInbox(self, accepts)

    def member_inbox(self, member: str) -> "MailInbox":
        """For the lead, and for a teammate that has had no task yet."""
        return MailInbox(self, lambda m: m.recipient == member and self.destination(m) is None)

    async def person_wrote_to(self, task_id: str) -> bool:
        return any(m.sender == USER and self.destination(m) == task_id for m in await self.unread())


@dataclass
class MailInbox:
    post: MailRouter
    accepts: Callable[[Message], bool]
    delivered: list[Message] = field(default_factory=list)
    _offered: dict[str, Message] = field(default_factory=dict)

    async def unread(self) -> list[Note]:
        self._offered = {m.id: m for m in await self.post.unread() if self.accepts(m)}
        return [Note(m.id, _as_prompt(m), quiet=m.kind == QUIET) for m in self._offered.values()]

    async def mark_read(self, ids: Sequence[str]) -> None:
        for message in filter(None, map(self._offered.get, ids)):
            mailbox = self.post.context.mailbox
            await asyncio.to_thread(mailbox.mark_read, message.recipient, [message.id])
            self.delivered.append(message)

    @property
    def trace_id(self) -> str | None:
        """A reply continues the trace of the last message that was read."""
        return (self.delivered[-1].trace_id or self.delivered[-1].id) if self.delivered else None

    async def pass_on(self, member: str, reply: str) -> None:
        """A plain reply to the person's mail goes straight back to them."""
        if reply.strip() and any(message.sender == USER for message in self.delivered):
            await self.post.send(member, USER, reply, trace_id=self.trace_id)


def _as_prompt(message: Message) -> str:
    sender = "the person (`user`)" if message.sender == USER else message.sender
    about = f" about task {message.task_id}" if message.task_id else ""
    # Quoting keeps a peer's text from passing for a message of the person's.
    quoted = "\n".join(f"> {line}" for line in message.text.splitlines())
    return f"Mail from {sender}{about}:\n{quoted}"
