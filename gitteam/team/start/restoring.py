"""Restores, before a run starts, what it would otherwise go on without."""

import asyncio

from gitteam.config import USER
from gitteam.events import MailSent, RunFinished, events_of_type
from gitteam.mailbox.message import RUN
from gitteam.model import ledger
from gitteam.team.start.parts import GateParts, TeamParts
from gitteam.team.state.mail_remarks import MailRemarks
from gitteam.team.state.run_info import RunInfo, last_run
from gitteam.text import plural


def restore_spending(team: TeamParts, run: RunInfo) -> None:
    """Keep a damaged ledger from giving a resumed run its budget again."""
    last = last_run(team.paths)
    if last and last.id == run.id and (entries := ledger.missing_entries(team.paths, run.id)):
        ledger.add_entries(team.paths.ledger, entries)
        calls = plural(len(entries), "model call")
        team.events.warn(f"{team.paths.ledger} had lost {calls}, now restored from the event log.")


async def restore_remarks(team: TeamParts, parts: GateParts) -> None:
    """Record the person's mail about open tasks that was read under a version without remarks."""
    tasks = (await parts.board.tasks()).values()
    begun = {task.id for task in tasks if task.attempt and not task.finished}
    if not begun:
        return
    remarks = MailRemarks(parts.board, parts.agent_parts.secrets)
    for member in await asyncio.to_thread(team.mailbox.members):
        for message in await asyncio.to_thread(team.mailbox.already_read, member):
            if message.task_id in begun:
                await remarks.record(message, message.task_id)


async def restore_unread_mail(team: TeamParts) -> None:
    for member in team.mailbox.members():
        team.mailbox.unread(member)
    broken = {file.stem: file for file in team.mailbox.broken_files}
    deleted = []
    for sent in events_of_type(team.paths.events, MailSent):
        if file := broken.get(sent.message_id):
            team.mailbox.restore(sent, file)
            team.events.warn(f"{file} was damaged. Its text is restored from the event log.")
        elif sent.recipient not in (RUN, USER) and not team.mailbox.has_file_of(sent):
            deleted.append(sent)
    if deleted:
        await _restore_deleted_mail(team, deleted)


async def _restore_deleted_mail(team: TeamParts, deleted: list[MailSent]) -> None:
    """Restore what may be unread. A conversation skips a message that it has already had."""
    ended = max((end.time for end in events_of_type(team.paths.events, RunFinished)), default=0)
    tasks = await asyncio.to_thread(team.board.tasks)
    open_tasks = {task.id for task in tasks.values() if not task.finished}
    wanted = [sent for sent in deleted if sent.time > ended or sent.task_id in open_tasks]
    for sent in wanted:
        team.mailbox.restore(sent)
    if wanted:
        count = plural(len(wanted), "message")
        team.events.warn(f"{team.paths.mail} had lost {count}, now restored from the event log.")
