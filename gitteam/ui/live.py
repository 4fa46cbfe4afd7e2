"""Shows a run's important events on stderr, and on a terminal a status panel below them."""

import sys
from contextlib import AbstractContextManager, suppress

from gitteam import events as ev
from gitteam.ui.formatting import clock, describe, is_important


def live_view(events: ev.EventLog) -> AbstractContextManager[None]:
    if sys.stderr.isatty():
        from gitteam.ui.panel import Panel  # Without a terminal, a run saves the memory of rich.

        if (panel := Panel()).can_draw:
            return panel.following(events)
    return events.listening(_print_plain)


def _print_plain(event: ev.Event) -> None:
    if is_important(event):
        # A closed pipe or terminal must not stop the run.
        with suppress(OSError):
            print(clock(event.time), describe(event)[0], file=sys.stderr, flush=True)
