"""A run as lanes of bars: one for each member, and for the gate's CI, reviews and landings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from gitteam import events as ev
from gitteam.config import LEAD
from gitteam.ui.formatting import duration, tone_of

CI, REVIEW, LANDED = "gate: CI", "gate: review", "landed"
_GATE_LANES = (CI, REVIEW, LANDED)
_TICKS = 4


@dataclass
class Bar:
    start: float
    end: float
    task_id: str | None
    label: str
    look: str
    outcome: str = ""

    @property
    def caption(self) -> str:
        if self.look == "mark":
            return ""
        return {"good": "✓ ", "bad": "✗ "}.get(self.look, "") + self.label


@dataclass
class Timeline:
    """From one start of a run to its end. A run that crashed ends at its last event."""

    started: ev.RunStarted
    finished: ev.RunFinished | None = None
    _bars: dict[str, list[Bar]] = field(default_factory=lambda: defaultdict(list))
    _open: dict[tuple[str, str | None], Bar] = field(default_factory=dict)

    @cached_property
    def seconds(self) -> float:
        """Up to the last activity: a run may have stayed idle for hours after it."""
        ends = (bar.end for bars in self._bars.values() for bar in bars)
        return max(max(ends, default=0) - self.started.time, 0.001)

    @property
    def ticks(self) -> list[str]:
        moments = [self.seconds * n / _TICKS for n in range(_TICKS + 1)]
        return [f"{at:.1f}s" if self.seconds < 10 else duration(at) for at in moments]

    @property
    def lanes(self) -> dict[str, list[list[Bar]]]:
        members = sorted(self._bars.keys() - _GATE_LANES, key=lambda n: (n != LEAD, len(n), n))
        return {name: _stacked(self._bars[name]) for name in (*members, *_GATE_LANES)}

    def percent(self, moment: float) -> float:
        return round(100 * (moment - self.started.time) / self.seconds, 2)

    def add(self, event: ev.Event) -> None:
        for bar in self._open.values():
            bar.end = max(bar.end, event.time)
        match event:
            case ev.MemberChanged(member=str(name)):
                self._member_changed(name, event)
            case ev.CIStarted():
                self._begin((CI, event.log), event, "base", "quiet")
            case ev.CIFinished():
                self._finish((CI, event.log), event.outcome)
            case ev.ReviewStarted():
                self._begin((REVIEW, event.commit), event, "", "quiet")
            case ev.ReviewFinished():
                self._finish((REVIEW, event.commit), event.verdict or "no verdict")
            case ev.ChangeLanded():
                mark = Bar(
                    event.time, event.time, event.task_id, "landed as", "mark", event.commit[:8]
                )
                self._bars[LANDED].append(mark)
            case ev.RunFinished():
                self.finished = event
        if isinstance(event, ev.ChangeReturned | ev.ChangeLanded):
            # A review that was called off reports no end of its own.
            self._open = {
                key: bar
                for key, bar in self._open.items()
                if (key[0], bar.task_id) != (REVIEW, event.task_id)
            }

    def _member_changed(self, name: str, event: ev.MemberChanged) -> None:
        bar = self._open.get((name, None))
        # Work on one task is one bar, but each thing that is waited for has its own.
        if bar and (bar.task_id, bar.look, event.state) == (event.task_id, "working", "working"):
            return
        self._open.pop((name, None), None)
        if event.state in ("working", "waiting"):
            self._begin((name, None), event, event.detail, event.state)

    def _begin(self, key: tuple[str, str | None], event: ev.Event, label: str, look: str) -> None:
        text = f"awaits {label}" if look == "waiting" else event.task_id or label
        self._open[key] = Bar(event.time, event.time, event.task_id, text, look)
        self._bars[key[0]].append(self._open[key])

    def _finish(self, key: tuple[str, str | None], outcome: str) -> None:
        if bar := self._open.pop(key, None):
            bar.look, bar.outcome = tone_of(outcome), outcome


def timelines(events: Iterable[ev.Event]) -> list[Timeline]:
    found: list[Timeline] = []
    for event in events:
        if isinstance(event, ev.RunStarted):
            found.append(Timeline(event))
        elif found and event.run == found[-1].started.run and not found[-1].finished:
            found[-1].add(event)
    return found


def _stacked(bars: list[Bar]) -> list[list[Bar]]:
    """Bars that overlap go on rows of their own."""
    rows: list[list[Bar]] = [[]]
    for bar in bars:
        free = next((row for row in rows if not row or row[-1].end <= bar.start), None)
        if free is None:
            rows.append([bar])
        else:
            free.append(bar)
    return rows
