"""The SendMessage tool."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.config import LEAD, USER, Config
from gitteam.errors import GitteamError
from gitteam.mailbox.message import RUN
from gitteam.team.state.mail_router import MailInbox, MailRouter
from gitteam.team.state.run_board import RunBoard


class SendMessage(BaseModel):
    to: str = Field(description="A member (lead, user, coder-2), a task's id, or all")
    message: str
    task_id: str | None = Field(None, description="The recipient's task that this is about")


@dataclass
class MailTool:
    """Counts each conversation's messages. One more than `max_messages` ends the turn."""

    config: Config
    board: RunBoard
    mail: MailRouter
    _sent: Counter[str] = field(default_factory=Counter)

    def tool(self, member: str, conversation: str, inbox: MailInbox) -> Tool[SendMessage]:
        description = "Send mail. It enters the recipient's next step; do not wait for a reply."
        send = partial(self._send, member, conversation, inbox)
        return Tool("SendMessage", description, SendMessage, send)

    async def _send(
        self, member: str, conversation: str, inbox: MailInbox, call: SendMessage
    ) -> ToolResult:
        if self._sent[conversation] >= self.config.max_messages:
            return ToolResult(mail_cap_reason(self.config.max_messages), ends_turn=True)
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
        for to in recipients:
            # Mail about the sender's own task would enter the sender's own conversation.
            if about and (about.owner != member or to in (LEAD, USER)):
                await self.mail.send_about(about, member, to, call.message, trace_id=inbox.trace_id)
            else:
                await self.mail.send(member, to, call.message, trace_id=inbox.trace_id)
        self._sent[conversation] += 1
        return ToolResult(f"Sent to {', '.join(recipients)}.")


def mail_cap_reason(cap: int) -> str:
    return f"It reached the cap of {cap} messages from one conversation (`max_messages`)."
