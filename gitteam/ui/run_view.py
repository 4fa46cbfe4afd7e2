"""The one fold of events into a picture of the latest run. Every view draws from it."""

import json
import mmap
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from gitteam import events as ev
from gitteam.config import LEAD


@dataclass
class Member:
    name: str
    role: str
    state: ev.MemberState
    since: float
    """When the present step began."""
    detail: str = ""
    task_id: str | None = None
    conversation: str | None = None
    tools: dict[str, ev.ToolStarted] = field(default_factory=dict)

    @property
    def step(self) -> str:
        if self.state != "working":
            return f"awaits {self.detail}" if self.detail else self.state
        if not self.tools:
            return self.detail or "thinking"
        latest = list(self.tools.values())[-1]
        return f"{latest.tool} {latest.detail}".strip()


@dataclass
class GateProgress:
    """A submission on its way through the gate."""

    task_id: str
    since: float
    ci: str = "queued"
    review: str = "queued"
    held: str = ""
    candidate: str = ""


@dataclass
class RunView:
    started: ev.RunStarted | None = None
    finished: ev.RunFinished | None = None
    paused: bool = False
    plan: ev.PlanProposed | None = None
    """Set while a plan waits for its decision."""
    budget_usd: float = 0
    members: dict[str, Member] = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)
    _changes: dict[str, GateProgress] = field(default_factory=dict)
    _train: list[str] = field(default_factory=list)
    _usd_by_run: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    _unpriced_by_run: Counter[str] = field(default_factory=Counter)

    @property
    def run(self) -> str:
        return self.started.run if self.started else ""

    @property
    def spent_usd(self) -> float:
        return self._usd_by_run[self.run]

    @property
    def unpriced_calls(self) -> int:
        return self._unpriced_by_run[self.run]

    @property
    def gate(self) -> list[GateProgress]:
        """The train in landing order, then the changes that wait outside it."""
        order = dict.fromkeys([*self._train, *self._changes])
        return [self._changes[task_id] for task_id in order if task_id in self._changes]

    def apply(self, event: ev.Event) -> None:
        self._apply_to_run(event)
        if event.member:
            self._apply_to_member(event.member, event)
        if event.task_id:
            self._apply_to_gate(event.task_id, event)

    def go_still(self) -> None:
        """Nobody works and nothing is tested once the run's process has gone."""
        self.paused, self.plan = False, None
        self._changes.clear()
        for member in self.members.values():
            member.state, member.detail, member.task_id = "stopped", "", None

    def _apply_to_run(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.go_still()
                self.members = {LEAD: Member(LEAD, LEAD, "idle", event.time)}
                self.statuses.clear()
                self.started, self.finished, self.budget_usd = event, None, event.budget_usd
            case ev.RunFinished():
                self.go_still()
                self.finished = event
            case ev.RunPaused():
                self.paused = event.paused
            case ev.BudgetChanged():
                self.budget_usd = event.budget_usd
            case ev.PlanProposed():
                self.plan = event
            case ev.PlanDecided():
                self.plan = None
            case ev.TaskChanged(task_id=str(task_id)):
                self.statuses[task_id] = event.status
            case ev.TrainChanged():
                self._train = event.task_ids
            case ev.ModelCalled():
                self._usd_by_run[event.run] += event.cost_usd or 0
                self._unpriced_by_run[event.run] += event.cost_usd is None

    def _apply_to_member(self, name: str, event: ev.Event) -> None:
        member = self.members.get(name)
        match event:
            case ev.MemberChanged():
                conversation = event.conversation or (member.conversation if member else None)
                self.members[name] = Member(
                    name=name,
                    role=event.role,
                    state=event.state,
                    since=event.time,
                    detail=event.detail,
                    task_id=event.task_id,
                    conversation=conversation,
                )
            case ev.ToolStarted() if member and member.state == "working":
                member.tools[event.call_id] = event
                member.since, member.detail = event.time, ""
            case ev.ToolFinished() if member and member.tools.pop(event.call_id, None):
                member.since = max((t.time for t in member.tools.values()), default=event.time)

    def _apply_to_gate(self, task_id: str, event: ev.Event) -> None:
        def change() -> GateProgress:
            return self._changes.setdefault(task_id, GateProgress(task_id, event.time))

        match event:
            case ev.Submitted():
                self._changes[task_id] = GateProgress(task_id, event.time)
            case ev.CIStarted():
                change().ci, change().held, change().candidate = "running", "", event.candidate
            case ev.CIFinished(outcome="cancelled"):
                # A rebuilt candidate may start before the run of the old one has wound down.
                if task_id in self._changes and change().candidate == event.candidate:
                    change().ci = "queued"
            case ev.CIFinished():
                change().ci = event.outcome
            case ev.ReviewStarted():
                change().review, change().held = "running", ""
            case ev.ReviewFinished() if task_id in self._changes:
                change().review = event.verdict or "no verdict"
            case ev.ChangeHeld():
                change().held = event.text
            case ev.ChangeLanded() | ev.ChangeReturned():
                self._changes.pop(task_id, None)
            case ev.TaskChanged() if event.status != "in_review":
                self._changes.pop(task_id, None)


def latest_run_offset(log: Path) -> int:
    """Where the latest run began, so that no view pays for the runs before it."""
    if not log.is_file() or not log.stat().st_size:
        return 0
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"\n", 0, max(data.rfind(b'"type": "RunStarted"'), 0)) + 1
        data.seek(start)
        try:
            run = json.loads(data.readline())["run"]
        except ValueError:
            return 0
        # A run that was resumed after a crash has started more than once.
        first = data.find(f'"run": {json.dumps(run)}'.encode(), 0)
        return data.rfind(b"\n", 0, max(first, 0)) + 1


class Feed:
    """Keeps a picture up to date with an event log that another process writes."""

    def __init__(self, log: Path, *, earlier_runs: bool = False) -> None:
        self.picture = RunView()
        self._log = log
        self._offset = 0 if earlier_runs else latest_run_offset(log)

    def catch_up(self) -> list[ev.Event]:
        events, self._offset = ev.read_events(self._log, self._offset)
        for event in events:
            self.picture.apply(event)
        return events
