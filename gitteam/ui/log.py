"""Reads, follows and filters the event log."""

import json
import mmap
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gitteam import events as ev
from gitteam.ui.formatting import clock, describe

_POLL_SECONDS = 0.2
_MOST_RUNS_WITHIN_A_RUN = 5


@dataclass(frozen=True)
class EventFilter:
    task: str | None = None
    member: str | None = None
    trace: str | None = None

    def accepts(self, event: ev.Event) -> bool:
        members = {None, event.member}
        if isinstance(event, ev.MailSent):
            members.add(event.recipient)
        return (
            (self.task is None or self.task.lower() in map(str.lower, ev.tasks_of(event)))
            and self.member in members
            and (self.trace is None or (_trace_of(event) or "").startswith(self.trace))
        )


def latest_run_offset(log: Path, after: int = 0) -> int:
    """Find the byte at which the latest run begins, so that earlier runs need not be parsed.

    Return 0 if no run starts after byte `after`.
    """
    # The log may be missing, empty, damaged or too large to map.
    with (
        suppress(OSError, ValueError, LookupError, TypeError),
        log.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        starts = _run_starts(data, after)
        if not (latest := next(starts, None)):
            return 0
        # A run that was resumed has started more than once, maybe with debates in between.
        others = (offset for offset, run in starts if run != latest[1])
        search_from = next(islice(others, _MOST_RUNS_WITHIN_A_RUN, None), after)
        first = data.find(f'"run": {json.dumps(latest[1])}'.encode(), search_from)
        return data.rfind(b"\n", 0, max(first, 0)) + 1
    return 0


def _run_starts(data: mmap.mmap, after: int) -> Iterator[tuple[int, str]]:
    """Yield the offset and the run of each RunStarted, the latest first."""
    end = len(data)
    while (found := data.rfind(b'"type": "RunStarted"', after, end)) >= 0:
        end = data.rfind(b"\n", 0, found) + 1
        data.seek(end)
        with suppress(ValueError, LookupError, TypeError):
            yield end, json.loads(data.readline())["run"]


def read_log(log: Path, *, last: bool = False, follow: bool = False) -> Iterator[ev.Event]:
    offset = latest_run_offset(log) if last else 0
    while True:
        events, offset = ev.read_events(log, offset)
        yield from events
        if not follow:
            return
        time.sleep(_POLL_SECONDS)


def log_line(event: ev.Event) -> str:
    timestamp = clock(event.time, "%Y-%m-%d %H:%M:%S")
    trace = _trace_of(event)
    # Further lines are indented, so that none can be mistaken for an event.
    text = describe(event, limit=1000)[0].replace("\n", "\n" + " " * len(f"{timestamp} "))
    return f"{timestamp} {text}" + (f"  (trace {trace})" if trace else "")


def _trace_of(event: ev.Event) -> str | None:
    """Return the event's trace id. A trace has the id of the message that began it."""
    return event.trace_id or (event.message_id if isinstance(event, ev.MailSent) else None)
