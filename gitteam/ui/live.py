"""Progress on stderr while a run works: headlines, and on a terminal a panel below them."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from gitteam import events as ev
from gitteam.text import one_line
from gitteam.ui.formatting import clock, duration, is_headline, sentence, spend
from gitteam.ui.lines import change_step, event_line, member_name, member_step
from gitteam.ui.run_view import Feed, RunView


def live_view(events: ev.EventLog) -> AbstractContextManager[None]:
    console = Console(stderr=True)
    if sys.stderr.isatty() and console.is_interactive:
        return _Panel(console).following(events)
    return events.listening(_print_headline)


def _print_headline(event: ev.Event) -> None:
    if is_headline(event):
        # A closed pipe or terminal must not stop the run.
        with suppress(OSError):
            print(clock(event.time), sentence(event)[0], file=sys.stderr, flush=True)


class _Panel:
    """Events only update the picture; Live's own thread draws it."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._picture = RunView()
        self._picture_lock = threading.Lock()
        self._live: Live | None = None
        self._held_back: list[ev.Event] = []

    @contextmanager
    def following(self, events: ev.EventLog) -> Iterator[None]:
        if events.path:
            # A resumed run has spent money already.
            feed = Feed(events.path)
            feed.catch_up()
            self._picture = feed.picture
            self._picture.go_still()
        try:
            with events.listening(self._hear):
                yield
        finally:
            with suppress(OSError):
                self._hide()

    def _hear(self, event: ev.Event) -> None:
        with self._picture_lock:
            self._picture.apply(event)
        if is_headline(event):
            self._held_back.append(event)
        with suppress(OSError):
            if isinstance(event, ev.PlanProposed | ev.RunFinished):
                self._hide()
            elif not self._picture.plan:
                self._print_held_back()
                if isinstance(event, ev.RunStarted | ev.PlanDecided):
                    self._show()

    def _print_held_back(self) -> None:
        events, self._held_back = self._held_back, []
        for event in events:
            self._console.print(event_line(event))

    def _show(self) -> None:
        if not self._live:
            self._live = Live(
                get_renderable=self._draw,
                console=self._console,
                transient=True,
                refresh_per_second=2,
                redirect_stdout=False,
            )
            self._live.start()

    def _hide(self) -> None:
        live, self._live = self._live, None
        if live:
            live.stop()
        self._print_held_back()

    def _draw(self) -> Group:
        with self._picture_lock:
            return draw_panel(self._picture, time.time(), self._console.height - 3)


def draw_panel(picture: RunView, now: float, height: int) -> Group:
    rows = [
        (member_name(member, picture), member.task_id or "", member_step(member), member.since)
        for member in picture.members.values()
        if member.state != "stopped"
    ]
    rows += [
        (Text("gate"), change.task_id, change_step(change), change.since) for change in picture.gate
    ]
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(style="cyan", no_wrap=True, max_width=20)
    table.add_column(ratio=1, no_wrap=True)
    table.add_column(style="dim", justify="right", no_wrap=True)
    for name, task_id, step, since in rows[:height]:
        table.add_row(name, Text(one_line(task_id)), step, duration(now - since))
    return Group(Text(), table, _summary(picture, now))


def _summary(picture: RunView, now: float) -> Text:
    counts = Counter(picture.statuses.values())
    wanted = counts.total() - counts["cancelled"]
    parts = [
        "PAUSED" if picture.paused else "",
        f"{counts['completed']} of {wanted} done" if wanted else "",
        f"{counts['parked']} parked" if counts["parked"] else "",
        spend(picture),
        duration(now - picture.started.time) if picture.started else "",
    ]
    return Text(" · ".join(filter(None, parts)), "bold", no_wrap=True, overflow="ellipsis")
