"""The event log, filtered and followed."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gitteam import events as ev
from gitteam.ui.formatting import sentence
from gitteam.ui.run_view import latest_run_offset

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Filter:
    task: str | None = None
    member: str | None = None
    trace: str | None = None

    def accepts(self, event: ev.Event) -> bool:
        members = {None, event.member}
        if isinstance(event, ev.MailSent):
            members.add(event.recipient)
        return (
            (self.task is None or self.task.lower() == (event.task_id or "").lower())
            and self.member in members
            and (self.trace is None or (_trace_of(event) or "").startswith(self.trace))
        )


def read_log(log: Path, *, last: bool = False, follow: bool = False) -> Iterator[ev.Event]:
    offset = latest_run_offset(log) if last else 0
    while True:
        events, offset = ev.read_events(log, offset)
        yield from events
        if not follow:
            return
        time.sleep(_POLL_SECONDS)


def log_line(event: ev.Event) -> str:
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(event.time))
    trace = _trace_of(event)
    # Further lines are indented, so that none can pass for an event.
    text = sentence(event, limit=1000)[0].replace("\n", "\n" + " " * len(f"{moment} "))
    return f"{moment} {text}" + (f"  (trace {trace})" if trace else "")


def _trace_of(event: ev.Event) -> str | None:
    """The message that begins a trace gives it its id."""
    return event.trace_id or (event.message_id if isinstance(event, ev.MailSent) else None)
