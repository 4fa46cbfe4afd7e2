"""Restores from the event log, before a run starts, what it would otherwise go on without."""

from gitteam.events import MailSent, events_of_type
from gitteam.model import ledger
from gitteam.team.run.wiring import TeamParts
from gitteam.team.state.run_info import RunInfo, last_run
from gitteam.text import plural


def restore_spending(team: TeamParts, run: RunInfo) -> None:
    """Keep a damaged ledger from giving a resumed run its budget again."""
    last = last_run(team.paths)
    if last and last.id == run.id and (entries := ledger.missing_entries(team.paths, run.id)):
        ledger.add_entries(team.paths.ledger, entries)
        calls = plural(len(entries), "model call")
        team.events.warn(f"{team.paths.ledger} had lost {calls}, now restored from the event log.")


def restore_unread_mail(team: TeamParts) -> None:
    for member in team.mailbox.members():
        team.mailbox.unread(member)
    broken = {file.stem: file for file in team.mailbox.broken_files}
    if not broken:
        return
    for sent in events_of_type(team.paths.events, MailSent):
        if file := broken.get(sent.message_id):
            team.mailbox.restore(sent, file)
            team.events.warn(f"{file} was damaged. Its text is restored from the event log.")
