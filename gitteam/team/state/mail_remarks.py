"""Adds the person's mail to the remarks on the board, so that more than its recipient hear it."""

from dataclasses import dataclass, field, replace

from gitteam.board.remarks import Remark, run_list
from gitteam.config import USER
from gitteam.mailbox.message import TO_ALL, Message
from gitteam.secrets import Secrets
from gitteam.team.state.run_board import RunBoard


@dataclass
class MailRemarks:
    board: RunBoard
    secrets: Secrets
    _recorded: set[str] = field(default_factory=set)

    async def record(self, message: Message, task_id: str | None) -> None:
        """Add a message of the person's to the remarks of a task, or else to those of the run."""
        if message.sender != USER or message.id in self._recorded:
            return
        remark = Remark(
            kind="mail",
            text=without_secrets(message.text, self.secrets),
            about="everyone" if _is_to_all(message) else message.recipient,
            id=note_id(message),
            time=message.time,
        )
        if question := (message.payload or {}).get("question"):
            about = without_secrets(str(question), self.secrets)
            remark = replace(remark, kind="answer", about=about)
        await self.board.add_remarks(task_id or run_list(self.board.run_id), remark)
        self._recorded.add(message.id)


def without_secrets(text: str, secrets: Secrets) -> str:
    """Prepare private text for the board, which is in git's history and may be pushed."""
    return secrets.redact(secrets.redact_known(text))


def note_id(message: Message) -> str:
    """Give a message, its copies and its remark one id, so that a conversation gets it once."""
    return message.trace_id if message.trace_id and _is_to_all(message) else message.id


def _is_to_all(message: Message) -> bool:
    return message.sender == USER and (message.trace_id or "").startswith(TO_ALL)
