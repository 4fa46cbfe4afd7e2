"""Records everything that happens in a run as typed events in one append-only log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, dataclass_transform

from gitteam.records import Record, from_record, parse_record, read_lines
from gitteam.storage import append_record, lines_of

VERSION = 1

MemberState = Literal["working", "idle", "waiting", "stopped"]
CIOutcome = Literal["green", "flaky", "remembered", "red", "timeout", "killed", "cancelled"]
_TYPES: dict[str, type["Event"]] = {}
_E = TypeVar("_E", bound="Event")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
@dataclass(frozen=True, kw_only=True)
class Event:
    time: float = field(default_factory=time.time)
    run: str = ""
    task_id: str | None = None
    member: str | None = None
    trace_id: str | None = None

    def __init_subclass__(cls) -> None:
        """Make each subclass a frozen dataclass, and register its name for `read_events`."""
        _TYPES[cls.__name__] = dataclass(frozen=True, kw_only=True)(cls)


class RunStarted(Event):
    goal: str | None
    target: str
    budget_usd: float
    teammates: int
    settings: dict[str, str]
    """These are the labels and values that the approval screen shows."""
    colors: dict[str, str] = field(default_factory=dict)
    """This maps role names to colors."""
    options: dict[str, str] = field(default_factory=dict)
    """These config keys were overridden for this run. `gitteam undo` uses them again."""


class RunFinished(Event):
    exit_code: int
    cost_usd: float
    unpriced_tokens: int = 0
    """What models with no known price used, which `cost_usd` leaves out."""
    reason: str = ""
    crashed: bool = False
    """An unexpected exception ended the run."""


class RunPaused(Event):
    paused: bool


class BudgetChanged(Event):
    budget_usd: float


class Notice(Event):
    text: str
    level: Literal["info", "warning"] = "info"
    request: str = ""
    """If it asks the person for access, this is the name to approve, such as `host:NAME`."""
    waits_until: float = 0
    """If the run waits for a rate or usage limit, this is when that resets."""


class PlanProposed(Event):
    task_ids: list[str]
    summary: str


class PlanDecided(Event):
    approved: bool
    feedback: str = ""


class TaskChanged(Event):
    title: str
    status: str
    reason: str = ""
    landed: bool = False


class TasksCounted(Event):
    """A run on a large board reports the open tasks that have not changed only by their number."""

    total: int
    parked: int


class DecisionNeeded(Event):
    kind: str
    text: str


class MemberChanged(Event):
    state: MemberState
    role: str
    detail: str = ""
    conversation: str | None = None


class ModelCalled(Event):
    role: str
    model: str
    input_tokens: int
    """This excludes tokens that were read from the cache or written to it."""
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    seconds: float

    @property
    def unpriced_tokens(self) -> int:
        cached = self.cache_read_tokens + self.cache_write_tokens
        return self.input_tokens + cached + self.output_tokens if self.cost_usd is None else 0


class AgentSaid(Event):
    text: str
    subagent: str = ""
    """If a subagent of the member said it, this is the subagent's role."""


class ToolStarted(Event):
    call_id: str
    tool: str
    detail: str


class ToolFinished(Event):
    call_id: str
    tool: str
    ok: bool
    seconds: float


class MailSent(Event):
    """`member` is the sender."""

    message_id: str
    recipient: str
    kind: str
    text: str
    payload: dict[str, Any] | None = None


class Submitted(Event):
    commit: str
    summary: str
    round: int


class TrainChanged(Event):
    task_ids: list[str]
    could_batch: bool = False
    """Each change gets its own CI run, and a higher `ci_batch` would change that."""


class CIStarted(Event):
    candidate: str
    log: str
    """This names a file in the team's `ci` folder."""
    batch: list[str] = field(default_factory=list)
    """If the run tests several changes, these are their tasks. `task_id` is the last of them."""


class CIFinished(Event):
    candidate: str
    outcome: CIOutcome
    seconds: float
    log: str
    batch: list[str] = field(default_factory=list)


class ReviewStarted(Event):
    commit: str


class ReviewFinished(Event):
    commit: str
    verdict: str | None
    summary: str
    findings: list[dict[str, Any]]
    commands: list[str] = field(default_factory=list)


class ChangeReturned(Event):
    cause: str
    text: str


class ChangeHeld(Event):
    cause: str
    text: str


class ChangeLanded(Event):
    commit: str
    target: str
    pull_request: str = ""
    """The address of the open pull request that holds the commit, which is not on `target` yet."""
    merged_in: str = ""
    """The address of the merged pull request. Its merge may have replaced `commit` by another."""


def tasks_of(event: Event) -> list[str]:
    """Name the tasks that an event is about. Only the CI run of a batch has several."""
    if isinstance(event, CIStarted | CIFinished) and event.batch:
        return event.batch
    return [event.task_id] if event.task_id else []


def to_record(event: Event) -> dict[str, Any]:
    return {"version": VERSION, "type": type(event).__name__, **vars(event)}


def parse_event(record: Record | None) -> Event | None:
    """Return None if the record is damaged, or is of a type that this version does not know."""
    event_type = _TYPES.get(str(record.get("type"))) if record else None
    return from_record(event_type, record) if event_type else None


def read_events(path: Path, offset: int = 0) -> tuple[list[Event], int]:
    """Return the events after byte `offset`, and the offset for the next call."""
    records, offset = read_lines(path, VERSION, offset)
    return list(filter(None, map(parse_event, records))), offset


def events_of_type(path: Path, event_type: type[_E]) -> list[_E]:
    """Return all events of one type, without parsing the others."""
    mark = f'"type": "{event_type.__name__}"'.encode()
    lines = (line for line, _ in lines_of(path) if mark in line and line.endswith(b"\n"))
    records = (parse_record(line, VERSION, path) for line in lines)
    return [event for event in map(parse_event, records) if isinstance(event, event_type)]


class EventLog:
    """Appends events to `path`, if any, and hands them to listeners on the caller's thread."""

    def __init__(
        self, path: Path | None = None, run: str = "", redact: Callable[[str], str] = str
    ) -> None:
        self.path = path
        self._run = run
        self._redact = redact
        self._listeners: list[Callable[[Event], None]] = []

    def emit(self, event: Event) -> None:
        values = {name: self._redacted(value) for name, value in vars(event).items()}
        event = replace(event, **{**values, "run": event.run or self._run})
        if self.path:
            # The log only informs, so a full disk must not stop the run from saving its work.
            with suppress(OSError):
                append_record(self.path, to_record(event), durable=False)
        for listener in tuple(self._listeners):
            listener(event)

    def warn(self, text: str, task_id: str | None = None, member: str | None = None) -> None:
        self.emit(Notice(text=text, level="warning", task_id=task_id, member=member))

    def set_run(self, run: str) -> None:
        """Mark the events from now on as belonging to this run."""
        self._run = run

    def set_redactor(self, redact: Callable[[str], str]) -> None:
        """Pass all text through `redact` from now on."""
        self._redact = redact

    @contextmanager
    def listening(self, listener: Callable[[Event], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._redact(value)
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        if isinstance(value, dict):
            return {self._redacted(key): self._redacted(item) for key, item in value.items()}
        return value
