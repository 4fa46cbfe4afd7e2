"""SendMessage."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.config import LEAD, USER
from gitteam.errors import GitteamError
from gitteam.mailbox.message import RUN
from gitteam.team.state.mail_router import MailInbox, MailRouter


class SendMessage(BaseModel):
    to: str = Field(description="A member (lead, user, coder-2), a task's id, or all")
    message: str
    task_id: str | None = Field(None, description="The recipient's task that this is about")


@dataclass(frozen=True)
class Sender:
    """One conversation's right to send mail. At the cap, sending ends its turn."""

    post: MailRouter
    member: str
    conversation: str
    inbox: MailInbox | None = None

    def tool(self) -> Tool[SendMessage]:
        description = "Send mail. It enters the recipient's next step; do not wait for a reply."
        return Tool("SendMessage", description, SendMessage, self._send)

    async def _send(self, mail: SendMessage) -> ToolResult:
        context, post = self.post.context, self.post
        if post.sent[self.conversation] >= context.config.max_messages:
            return ToolResult(mail_cap_reason(context.config.max_messages), ends_turn=True)
        trace_id = self.inbox.trace_id if self.inbox else None
        members = context.mailbox.members()
        if mail.to == RUN:
            raise GitteamError(f"There is no member `{RUN}`.", f"Members: {', '.join(members)}.")
        about = mail.task_id and await context.task(mail.task_id)
        recipients = [mail.to]
        if mail.to == "all":
            recipients = [name for name in members if name not in (self.member, USER)]
        elif mail.to not in members and mail.to in (tasks := await context.tasks()):
            about = tasks[mail.to]
            recipients = [about.owner if about.owner in members else context.config.members[2]]
        for to in recipients:
            # Mail follows its task, so naming one's own would only send it back to oneself.
            if about and (about.owner != self.member or to in (LEAD, USER)):
                await post.send_about(about, self.member, to, mail.message, trace_id=trace_id)
            else:
                await post.send(self.member, to, mail.message, trace_id=trace_id)
        post.sent[self.conversation] += 1
        return ToolResult(f"Sent to {', '.join(recipients)}.")


def mail_cap_reason(cap: int) -> str:
    return f"It reached the cap of {cap} messages from one conversation (`max_messages`)."
