"""The SendMessage tool."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.board.task import Task
from gitteam.config import LEAD, USER, Config
from gitteam.errors import GitteamError
from gitteam.mailbox.message import RUN, Message
from gitteam.team.members.tools.replies import wait_for_reply
from gitteam.team.state.mail_router import MailInbox, MailRouter
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_mail import about_task

LONGEST_PAYLOAD = 64_000


class SendMessage(BaseModel):
    to: str = Field(description="A member (lead, user, coder-2), a task's id, or all")
    message: str
    task_id: str | None = Field(None, description="The recipient's task that this is about")
    payload: dict[str, Any] | None = None
    wait_seconds: float = Field(0, ge=0)


@dataclass
class MailTool:
    """Counts each conversation's messages. One more than `max_messages` ends the turn."""

    config: Config
    board: RunBoard
    mail: MailRouter
    can_wait: bool = True
    """This is false where members speak in turn."""
    _sent: Counter[str] = field(default_factory=Counter)

    def tool(self, member: str, conversation: str, inbox: MailInbox) -> Tool[SendMessage]:
        description = "Send mail, read at the recipient's next step. `wait_seconds` awaits a reply."
        send = partial(self._send, member, conversation, inbox)
        return Tool("SendMessage", description, SendMessage, send)

    async def _send(
        self, member: str, conversation: str, inbox: MailInbox, call: SendMessage
    ) -> ToolResult:
        if self._sent[conversation] >= self.config.max_messages:
            return ToolResult(mail_cap_reason(self.config.max_messages), ends_turn=True)
        if (size := len(json.dumps(call.payload, ensure_ascii=False))) > LONGEST_PAYLOAD:
            problem = f"The payload has {size:,} characters; the limit is {LONGEST_PAYLOAD:,}."
            raise GitteamError(problem, "Send less, or split it over several messages.")
        members = await self.mail.members()
        if call.to == RUN:
            raise GitteamError(f"There is no member `{RUN}`.", f"Members: {', '.join(members)}.")
        about = await self.board.get(call.task_id) if call.task_id else None
        recipients = [call.to]
        if call.to == "all":
            recipients = [name for name in members if name not in (member, USER)]
        elif call.to not in members and call.to in (tasks := await self.board.tasks()):
            about = tasks[call.to]
            first_teammate = f"{self.config.default_role}-1"
            recipients = [about.owner if about.owner in members else first_teammate]
        waits = call.wait_seconds and self.can_wait and member not in recipients
        awaited = {(member, to) for to in recipients if waits}
        self.mail.awaited |= awaited
        try:
            sent = [await self._send_one(member, to, about, inbox, call) for to in recipients]
            self._sent[conversation] += 1
            ending = await wait_for_reply(inbox, sent, call.wait_seconds) if awaited else ""
        finally:
            self.mail.awaited -= awaited
        if call.wait_seconds and not awaited:
            ending = "No reply can come before your turn ends."
        return ToolResult(f"Sent to {', '.join(recipients)}. {ending}".strip())

    async def _send_one(
        self, member: str, to: str, about: Task | None, inbox: MailInbox, call: SendMessage
    ) -> Message:
        fields: dict[str, Any] = {"trace_id": inbox.trace_id, "payload": call.payload}
        # Mail about the sender's own task would enter the sender's own conversation.
        if about and (about.owner != member or to in (LEAD, USER)):
            fields |= about_task(about)
        return await self.mail.send(member, to, call.message, **fields)


def mail_cap_reason(cap: int) -> str:
    return f"It reached the cap of {cap} messages from one conversation (`max_messages`)."
