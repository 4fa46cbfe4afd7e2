"""Builds the current state of the latest run from its events."""

from dataclasses import dataclass, field, replace

from gitteam import events as ev
from gitteam.config import LEAD
from gitteam.text import cost_text, dollars
from gitteam.ui.cost import Spend

_ROLE_COLOURS = {
    **{name: name for name in ("red", "blue", "green", "yellow", "cyan")},
    "purple": "magenta",
    "orange": "dark_orange",
    "pink": "hot_pink",
}


@dataclass
class Member:
    name: str
    since: float
    """This is when the current step began."""
    role: str = LEAD
    state: ev.MemberState = "idle"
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

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.MemberChanged():
                self.role, self.state, self.task_id = event.role, event.state, event.task_id
                self.since, self.detail, self.tools = event.time, event.detail, {}
                self.conversation = event.conversation or self.conversation
            case ev.ToolStarted() if self.state == "working":
                self.tools[event.call_id] = event
                self.since, self.detail = event.time, ""
            case ev.ToolFinished() if event.call_id in self.tools:
                del self.tools[event.call_id]
                self.since = max((tool.time for tool in self.tools.values()), default=event.time)


@dataclass
class GateProgress:
    """Records how far a submission has got through the gate."""

    task_id: str
    since: float
    ci: str = "queued"
    review: str = "queued"
    held: str = ""
    candidate: str = ""

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.CIStarted():
                self.ci, self.held, self.candidate = "running", "", event.candidate
            case ev.CIFinished(outcome="red" | "timeout" | "killed") if event.batch:
                self.ci = "queued"  # Which change is the cause is yet to be found.
            case ev.CIFinished() if event.outcome != "cancelled":
                self.ci = event.outcome
            # A rebuilt candidate may start CI before the old one's run reports its cancellation.
            case ev.CIFinished() if event.candidate == self.candidate:
                self.ci = "queued"
            case ev.ReviewStarted():
                self.review, self.held = "running", ""
            case ev.ReviewFinished():
                self.review = event.verdict or "no verdict"
            case ev.ChangeHeld():
                self.held = event.text


@dataclass
class RunView:
    started: ev.RunStarted | None = None
    finished: ev.RunFinished | None = None
    paused: bool = False
    waits_until: float = 0
    """This is when the latest rate or usage limit resets."""
    plan: ev.PlanProposed | None = None
    """This is set while a plan waits for approval."""
    budget_usd: float = 0
    members: dict[str, Member] = field(default_factory=dict)
    statuses: dict[str, str] = field(default_factory=dict)
    unlisted: ev.TasksCounted | None = None
    """This counts the open tasks that are not in `statuses`."""
    most_batchable: int = 0
    """This is the highest that `batchable` was at the end of a CI run."""
    _changes: dict[str, GateProgress] = field(default_factory=dict)
    _train: list[str] = field(default_factory=list)
    _could_batch: bool = False
    _spend_by_run: dict[str, Spend] = field(default_factory=dict)

    @property
    def run_id(self) -> str:
        return self.started.run if self.started else ""

    @property
    def spent_usd(self) -> float:
        return float(self._spend_of(self.run_id).cost_usd)

    @property
    def unpriced_tokens(self) -> int:
        return self._spend_of(self.run_id).unpriced_tokens

    @property
    def spend_text(self) -> str:
        # In preflight, the budget is not known yet. It does not apply to unpriced tokens.
        if not self.started or (self.unpriced_tokens and not self.spent_usd):
            return cost_text(self.spent_usd, self.unpriced_tokens)
        text = f"{dollars(self.spent_usd)} of {dollars(self.budget_usd)}"
        return f"{text} + {cost_text(0, self.unpriced_tokens)}" if self.unpriced_tokens else text

    @property
    def gate(self) -> list[GateProgress]:
        """List the train in landing order, then the changes that wait outside it."""
        order = dict.fromkeys([*self._train, *self._changes])
        return [self._changes[task_id] for task_id in order if task_id in self._changes]

    @property
    def batchable(self) -> int:
        """Count the changes that wait only for CI, if `ci_batch` could let them share it."""
        in_train = (self._changes[task_id] for task_id in self._train if task_id in self._changes)
        queued = [change for change in in_train if (change.ci, change.review) == ("queued", "SHIP")]
        return len(queued) if self._could_batch else 0

    def colour_of(self, member: Member) -> str:
        colour = self.started.colors.get(member.role, "") if self.started else ""
        return _ROLE_COLOURS.get(colour.lower(), "")

    def apply(self, event: ev.Event) -> None:
        self._apply_to_run(event)
        if event.member and event.member in self.members:
            self.members[event.member].apply(event)
        for task_id in ev.tasks_of(event):
            self._apply_to_gate(task_id, event)

    def mark_stopped(self) -> None:
        """Record that the run's process has ended, so nobody works and nothing is tested."""
        self.paused, self.plan, self.waits_until = False, None, 0
        self._changes.clear()
        for name, member in self.members.items():
            self.members[name] = replace(member, state="stopped", detail="", task_id=None)

    def _spend_of(self, run: str) -> Spend:
        return self._spend_by_run.setdefault(run, Spend())

    def _apply_to_run(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.mark_stopped()
                self.members = {LEAD: Member(LEAD, event.time)}
                self.statuses, self.unlisted, self.most_batchable = {}, None, 0
                self.started, self.finished, self.budget_usd = event, None, event.budget_usd
            case ev.RunFinished():
                self.mark_stopped()
                self.finished = event
            case ev.RunPaused():
                self.paused = event.paused
            case ev.Notice() if event.waits_until:
                self.waits_until = event.waits_until
            case ev.BudgetChanged():
                self.budget_usd = event.budget_usd
            case ev.PlanProposed():
                self.plan = event
            case ev.PlanDecided():
                self.plan = None
            case ev.MemberChanged(member=str(name)) if name not in self.members:
                self.members[name] = Member(name, event.time)
            case ev.TaskChanged(task_id=str(task_id)):
                self.statuses[task_id] = event.status
            case ev.TasksCounted():
                self.unlisted = event
            case ev.TrainChanged():
                self._train, self._could_batch = event.task_ids, event.could_batch
            case ev.CIFinished(outcome="green" | "flaky"):
                self.most_batchable = max(self.most_batchable, self.batchable)
            case ev.ModelCalled():
                self._spend_of(event.run).add(event)

    def _apply_to_gate(self, task_id: str, event: ev.Event) -> None:
        match event:
            case ev.Submitted():
                self._changes[task_id] = GateProgress(task_id, event.time)
            case ev.ChangeLanded() | ev.ChangeReturned():
                self._changes.pop(task_id, None)
            case ev.TaskChanged() if event.status != "in_review":
                self._changes.pop(task_id, None)
            case ev.CIFinished(outcome="cancelled") | ev.ReviewFinished():
                # These can arrive after the change has left the gate.
                if task_id in self._changes:
                    self._changes[task_id].apply(event)
            case ev.CIStarted() | ev.CIFinished() | ev.ReviewStarted() | ev.ChangeHeld():
                self._changes.setdefault(task_id, GateProgress(task_id, event.time)).apply(event)
