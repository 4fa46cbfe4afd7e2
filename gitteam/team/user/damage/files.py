"""Damage to the files in which a team keeps its settings, mail, logs and results."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gitteam.board.sharing.sync import SETTINGS_FILE, shared_with
from gitteam.events import EventLog, MailSent, ModelCalled, events_of_type, parse_event
from gitteam.gate import verdicts
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN
from gitteam.model import ledger
from gitteam.paths import TeamPaths
from gitteam.records import Record, read_lines, read_record
from gitteam.storage import write_atomically
from gitteam.team.state.run_info import last_run
from gitteam.team.user.damage.finding import (
    Backup,
    DamageFinding,
    is_being_written,
    is_damaged,
    set_aside,
)
from gitteam.text import plural
from gitteam.workspace.approvals.record import ApprovalsFile

_VERSION = 1


def damaged_settings(paths: TeamPaths) -> Iterator[DamageFinding]:
    if is_damaged(partial(last_run, paths)):
        consequence = "The next run starts with a new budget. Give it the goal again."
        yield set_aside(paths.state / "run.json", "is damaged", consequence)
    if is_damaged(partial(shared_with, paths)):
        consequence = "`gitteam sync REMOTE` shares the board again."
        yield set_aside(paths.state / SETTINGS_FILE, "is damaged", consequence)
    if is_damaged((approvals := ApprovalsFile.of(paths)).read):
        yield set_aside(approvals.path, "is damaged", "Hosts are learned and asked for again.")


def damaged_mail(paths: TeamPaths) -> Iterator[DamageFinding]:
    mailbox = Mailbox(paths)
    sent = {event.message_id: event for event in events_of_type(paths.events, MailSent)}
    for member in (*mailbox.members(), RUN):
        for message in mailbox.messages(member):
            sent.pop(message.id, None)
    for file in mailbox.broken_files:
        if event := sent.pop(file.stem, None):
            yield DamageFinding(
                f"{file} is damaged.", partial(_restore_message, mailbox, event, file)
            )
        else:
            yield set_aside(file, "is damaged", "The message is lost.")
    for event in sent.values():
        if event.recipient != RUN:
            file = paths.mail / event.recipient / "new" / f"{event.message_id}.json"
            problem = f"The message {event.message_id} to {event.recipient} is gone."
            yield DamageFinding(problem, partial(_restore_message, mailbox, event, file))


def missing_spending(paths: TeamPaths) -> Iterator[DamageFinding]:
    run = last_run(paths)
    if not run or is_being_written(paths):
        return
    if entries := ledger.missing_entries(paths, run.id):
        problem = f"{paths.ledger} lacks {plural(len(entries), 'model call')}."
        yield DamageFinding(problem, partial(_restore_entries, paths, entries))
    if calls := ledger.missing_events(paths, run.id):
        problem = f"{paths.events} lacks {plural(len(calls), 'model call')}."
        yield DamageFinding(problem, partial(_restore_calls, paths, calls))


def damaged_logs(paths: TeamPaths) -> Iterator[DamageFinding]:
    checks: dict[Path, Callable[[Record], object]] = {
        paths.events: parse_event,
        paths.ledger: ledger.is_entry,
    }
    for log in sorted(paths.state.glob("*.jsonl")):
        is_good = checks.get(log, bool)
        lines, size = read_lines(log, _VERSION)
        good = [line for line in lines if line and is_good(line)]
        cut_short = size < log.stat().st_size and not is_being_written(paths)
        if count := len(lines) - len(good) + cut_short:
            problem = f"{log} has {plural(count, 'damaged line')}."
            yield DamageFinding(problem, partial(_keep_only, log, good))


def damaged_results(paths: TeamPaths) -> Iterator[DamageFinding]:
    for file in sorted(paths.state.glob("verdicts/*.json")):
        if is_damaged(partial(verdicts.read_verdict, file)):
            yield set_aside(file, "is damaged", "The review is done again if it is needed.")
    for file in sorted(paths.shared.glob("green/*.json")):
        if is_damaged(partial(read_record, file, _VERSION, {"log": str})):
            yield set_aside(file, "is damaged", "CI runs on that tree again if it is needed.")


def _restore_message(mailbox: Mailbox, event: MailSent, file: Path, backup: Backup) -> str:
    backup.copy(file)
    mailbox.restore(event, file)
    return "Its text is restored from the event log."


def _restore_entries(paths: TeamPaths, entries: list[Record], _: Backup) -> str:
    ledger.add_entries(paths.ledger, entries)
    return "They are restored from the event log."


def _restore_calls(paths: TeamPaths, calls: list[ModelCalled], _: Backup) -> str:
    for call in calls:
        EventLog(paths.events).emit(call)
    return "Their cost is restored from the ledger. Other events of that time may be lost."


def _keep_only(log: Path, records: list[Record], backup: Backup) -> str:
    backup.copy(log)
    write_atomically(log, "".join(f"{json.dumps(record)}\n" for record in records).encode())
    return "They are taken out."
