"""Draws a status panel on a terminal, below the run's important events."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from gitteam import events as ev
from gitteam.gate.landers.checkout.stash_hint import split_stash_command
from gitteam.text import one_line, printable
from gitteam.ui.formatting import STYLES, clock, describe, duration, is_important, style_of
from gitteam.ui.run_view import GateProgress, RunView
from gitteam.ui.view_cache import load_view

_MAX_NEEDS = 6


class Panel:
    """Updates a RunView with each event. Rich's own thread draws it."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self.can_draw = self._console.is_interactive
        self._view = RunView()
        self._view_lock = threading.Lock()
        self._live: Live | None = None
        self._unprinted: list[ev.Event] = []

    @contextmanager
    def following(self, events: ev.EventLog) -> Iterator[None]:
        if events.path:
            # A resumed run has spent money already.
            self._view, _ = load_view(events.path)
            self._view.mark_stopped()
        try:
            with events.listening(self._on_event):
                yield
        finally:
            with suppress(OSError):
                self._hide()

    def as_text(self, view: RunView, needs: Iterable[str]) -> str:
        """Draw the panel once, with terminal codes, for a prompt that keeps it above itself."""
        with self._console.capture() as drawn:
            max_rows = self._console.height // 2
            self._console.print(
                _panel(view, time.time(), max_rows, needs), width=self._console.width - 1
            )
        return drawn.get()

    def _on_event(self, event: ev.Event) -> None:
        with self._view_lock:
            self._view.apply(event)
        if is_important(event):
            self._unprinted.append(event)
        with suppress(OSError):
            # Nothing is printed while a plan waits, so that the plan stays on the screen.
            if isinstance(event, ev.PlanProposed | ev.RunFinished):
                self._hide()
            elif not self._view.plan:
                self._print_events()
                if isinstance(event, ev.RunStarted | ev.PlanDecided):
                    self._show()

    def _print_events(self) -> None:
        events, self._unprinted = self._unprinted, []
        for event in events:
            text, highlight = describe(event)
            line = Text.assemble((clock(event.time), "dim"), " ", (text, STYLES[highlight]))
            self._console.print(line)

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
        self._print_events()

    def _draw(self) -> Group:
        with self._view_lock:
            needs = _edits_in_the_way(self._view)
            return _panel(self._view, time.time(), self._console.height - 3, needs)


def _edits_in_the_way(view: RunView) -> Iterator[str]:
    for change in view.gate:
        text, command = split_stash_command(change.held)
        if command:
            yield from (f"{change.task_id} waits for your uncommitted edit: {text}", f"  {command}")


def _panel(view: RunView, now: float, max_rows: int, needs: Iterable[str]) -> Group:
    needs_you = [Text(f"  {printable(line)}", "yellow") for line in needs][:_MAX_NEEDS]
    if needs_you:
        needs_you.insert(0, Text("Needs you", "bold yellow"))
    rows = []
    for member in view.members.values():
        if member.state != "stopped":
            name = Text(one_line(member.name), view.colour_of(member))
            step = Text(one_line(member.step), style_of(member.state))
            rows.append((name, member.task_id or "", step, member.since))
    for change in view.gate:
        rows.append((Text("gate"), change.task_id, _gate_step(change), change.since))
    table = Table.grid(padding=(0, 2), expand=True)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(style="cyan", no_wrap=True, max_width=20)
    table.add_column(ratio=1, no_wrap=True)
    table.add_column(style="dim", justify="right", no_wrap=True)
    for name, task_id, step, since in rows[: max(max_rows - len(needs_you), 0)]:
        table.add_row(name, Text(one_line(task_id)), step, duration(now - since))
    return Group(Text(), table, _summary(view, now), *needs_you)


def _gate_step(change: GateProgress) -> Text:
    if change.held:
        return Text(one_line(f"held: {change.held}"), "yellow")
    ci, review = (change.ci, style_of(change.ci)), (change.review, style_of(change.review))
    return Text.assemble("CI ", ci, ", review ", review)


def _summary(view: RunView, now: float) -> Text:
    counts = Counter(view.statuses.values())
    if view.unlisted:
        counts.update(parked=view.unlisted.parked, other=view.unlisted.total - view.unlisted.parked)
    total = counts.total() - counts["cancelled"]
    parts = [
        "PAUSED" if view.paused else "",
        f"{counts['completed']} of {total} done" if total else "",
        f"{counts['parked']} parked" if counts["parked"] else "",
        view.spend_text,
        duration(now - view.started.time) if view.started else "",
    ]
    return Text(" · ".join(filter(None, parts)), "bold", no_wrap=True, overflow="ellipsis")
