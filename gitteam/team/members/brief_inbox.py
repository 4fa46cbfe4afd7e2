"""Brings a task's text and the person's remarks into its conversation, as they are by then."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from gitteam.agent.base import Inbox, Note
from gitteam.agent.brief import remark_notes
from gitteam.board.remarks import Remark
from gitteam.team.members.prompts import description
from gitteam.team.state.run_board import RunBoard


@dataclass
class BriefInbox:
    """Offers the whole brief, and then the mail, before each model call.

    A conversation skips the notes that it has had, so only what is new reaches the model.
    """

    board: RunBoard
    task_id: str
    mail: Inbox
    ending: str = ""
    """What follows the task's text."""
    remarks: list[Remark] = field(default_factory=list)
    _remark_notes: list[Note] = field(default_factory=list)

    async def brief(self) -> list[Note]:
        task, remarks = await self.board.with_remarks(self.task_id)
        if remarks != self.remarks:
            notes = await asyncio.to_thread(remark_notes, self.board.repo, remarks, self.task_id)
            self.remarks, self._remark_notes = remarks, notes
        return [description(task, remarks, self.ending), *self._remark_notes]

    async def unread(self) -> list[Note]:
        mail = await self.mail.unread()
        return [*await self.brief(), *mail]

    async def mark_read(self, ids: Sequence[str]) -> None:
        await self.mail.mark_read(ids)
