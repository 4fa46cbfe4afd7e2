"""Turns a run into a timeline, with a lane for each member and for CI, reviews and landings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from gitteam import events as ev
from gitteam.ui.formatting import duration, highlight_of, is_leads_reply, member_sort_key

CI, REVIEW, PUSHED, LANDED = "gate: CI", "gate: review", "pushed", "landed"
_GATE_LANES = (CI, REVIEW, PUSHED, LANDED)
_TICKS = 4


@dataclass
class Bar:
    start: float
    end: float
    task_id: str | None
    label: str
    style: str
    outcome: str = ""

    @property
    def caption(self) -> str:
        if self.style == "mark":
            return ""
        return {"good": "✓ ", "bad": "✗ "}.get(self.style, "") + self.label


@dataclass
class Timeline:
    """Covers a run from one start to its end. A run that crashed ends at its last event."""

    started: ev.RunStarted
    finished: ev.RunFinished | None = None
    lead_says: str = ""
    """These are the last words of the lead in this run."""
    _bars: dict[str, list[Bar]] = field(default_factory=lambda: defaultdict(list))
    _open: dict[tuple[str, str | None], Bar] = field(default_factory=dict)

    @cached_property
    def seconds(self) -> float:
        """Measure up to the last activity, since a run may stay idle for hours after it."""
        ends = (bar.end for bars in self._bars.values() for bar in bars)
        return max(max(ends, default=0) - self.started.time, 0.001)

    @property
    def ticks(self) -> list[str]:
        offsets = [self.seconds * n / _TICKS for n in range(_TICKS + 1)]
        return [f"{at:.1f}s" if self.seconds < 10 else duration(at) for at in offsets]

    @property
    def lanes(self) -> dict[str, list[list[Bar]]]:
        members = sorted(self._bars.keys() - _GATE_LANES, key=member_sort_key)
        gate = [name for name in _GATE_LANES if name != PUSHED or self._bars.get(name)]
        return {name: _stacked(self._bars[name]) for name in (*members, *gate)}

    def percent(self, timestamp: float) -> float:
        return round(100 * (timestamp - self.started.time) / self.seconds, 2)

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
                commit = event.merged_in or event.commit[:8]
                lane = PUSHED if event.pull_request else LANDED
                mark = Bar(event.time, event.time, event.task_id, f"{lane} as", "mark", commit)
                self._bars[lane].append(mark)
            case ev.AgentSaid() if is_leads_reply(event):
                self.lead_says = event.text
            case ev.RunFinished():
                self.finished = event
        if isinstance(event, ev.ChangeReturned | ev.ChangeLanded):
            # A cancelled review emits no ReviewFinished, so its bar ends here.
            for (lane, key), bar in list(self._open.items()):
                if lane == REVIEW and bar.task_id == event.task_id:
                    del self._open[lane, key]

    def _member_changed(self, name: str, event: ev.MemberChanged) -> None:
        bar = self._open.get((name, None))
        # Work on one task is one bar, but each thing that is waited for has its own.
        if bar and (bar.task_id, bar.style, event.state) == (event.task_id, "working", "working"):
            return
        self._open.pop((name, None), None)
        if event.state in ("working", "waiting"):
            self._begin((name, None), event, event.detail, event.state)

    def _begin(self, key: tuple[str, str | None], event: ev.Event, label: str, style: str) -> None:
        text = f"awaits {label}" if style == "waiting" else " + ".join(ev.tasks_of(event)) or label
        self._open[key] = Bar(event.time, event.time, event.task_id, text, style)
        self._bars[key[0]].append(self._open[key])

    def _finish(self, key: tuple[str, str | None], outcome: str) -> None:
        if bar := self._open.pop(key, None):
            bar.style, bar.outcome = highlight_of(outcome), outcome


def timelines(events: Iterable[ev.Event]) -> list[Timeline]:
    found: list[Timeline] = []
    for event in events:
        if isinstance(event, ev.RunStarted):
            found.append(Timeline(event))
        elif found and event.run == found[-1].started.run and not found[-1].finished:
            found[-1].add(event)
    return found


def _stacked(bars: list[Bar]) -> list[list[Bar]]:
    """Spread the bars over as many rows as it takes for none to overlap."""
    rows: list[list[Bar]] = [[]]
    for bar in bars:
        free = next((row for row in rows if not row or row[-1].end <= bar.start), None)
        if free is None:
            rows.append([bar])
        else:
            free.append(bar)
    return rows
