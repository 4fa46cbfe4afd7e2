"""Everything that happens, as typed events in one append-only log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeVar, dataclass_transform

from gitteam.storage import append_record, check_version, read_records

VERSION = 1

MemberState = Literal["working", "idle", "waiting", "stopped"]
CIOutcome = Literal["green", "flaky", "remembered", "red", "timeout", "killed", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class Event:
    time: float = field(default_factory=time.time)
    run: str = ""
    task_id: str | None = None
    member: str | None = None
    trace_id: str | None = None


_TYPES: dict[str, type[Event]] = {}
_E = TypeVar("_E", bound=Event)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def _event(cls: type[_E]) -> type[_E]:
    _TYPES[cls.__name__] = cls
    return dataclass(frozen=True, kw_only=True)(cls)


@_event
class RunStarted(Event):
    goal: str | None
    target: str
    budget_usd: float
    teammates: int
    settings: dict[str, str]
    """What the approval screen shows, by label."""
    colors: dict[str, str] = field(default_factory=dict)
    """By role."""


@_event
class RunFinished(Event):
    exit_code: int
    cost_usd: float
    reason: str = ""


@_event
class RunPaused(Event):
    paused: bool


@_event
class BudgetChanged(Event):
    budget_usd: float


@_event
class Notice(Event):
    text: str
    level: Literal["info", "warning"] = "info"


@_event
class PlanProposed(Event):
    task_ids: list[str]
    summary: str


@_event
class PlanDecided(Event):
    approved: bool
    feedback: str = ""


@_event
class TaskChanged(Event):
    title: str
    status: str
    reason: str = ""
    landed: bool = False


@_event
class DecisionNeeded(Event):
    kind: str
    text: str


@_event
class MemberChanged(Event):
    state: MemberState
    role: str
    detail: str = ""
    conversation: str | None = None


@_event
class ModelCalled(Event):
    role: str
    model: str
    input_tokens: int
    """Only those that were neither read from the cache nor written to it."""
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    seconds: float


@_event
class AgentSaid(Event):
    text: str


@_event
class ToolStarted(Event):
    call_id: str
    tool: str
    detail: str


@_event
class ToolFinished(Event):
    call_id: str
    tool: str
    ok: bool
    seconds: float


@_event
class MailSent(Event):
    """`member` is the sender."""

    message_id: str
    recipient: str
    kind: str
    text: str


@_event
class Submitted(Event):
    commit: str
    summary: str
    round: int


@_event
class TrainChanged(Event):
    task_ids: list[str]


@_event
class CIStarted(Event):
    candidate: str
    log: str
    """A file name in the team's `ci` folder."""


@_event
class CIFinished(Event):
    candidate: str
    outcome: CIOutcome
    seconds: float
    log: str


@_event
class ReviewStarted(Event):
    commit: str


@_event
class ReviewFinished(Event):
    commit: str
    verdict: str | None
    summary: str
    findings: list[dict[str, Any]]


@_event
class ChangeReturned(Event):
    cause: str
    text: str


@_event
class ChangeHeld(Event):
    cause: str
    text: str


@_event
class ChangeLanded(Event):
    commit: str
    target: str


def to_record(event: Event) -> dict[str, Any]:
    return {"version": VERSION, "type": type(event).__name__, **vars(event)}


def read_events(path: Path, offset: int = 0) -> tuple[list[Event], int]:
    """The events after `offset`, and the offset to go on from."""
    records, offset = read_records(path, offset)
    events = []
    for record in records:
        check_version(record.get("version"), VERSION, str(path))
        if kind := _TYPES.get(record["type"]):
            events.append(
                kind(**{f.name: record[f.name] for f in fields(kind) if f.name in record})
            )
    return events, offset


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
            # The log is for watching: a full disk must not stop work from being parked.
            with suppress(OSError):
                append_record(self.path, to_record(event))
        for listener in tuple(self._listeners):
            listener(event)

    def warn(self, text: str, task_id: str | None = None, member: str | None = None) -> None:
        self.emit(Notice(text=text, level="warning", task_id=task_id, member=member))

    def label_with(self, run: str) -> None:
        """Mark the events from now on as belonging to this run."""
        self._run = run

    def redact_with(self, redact: Callable[[str], str]) -> None:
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
            return {key: self._redacted(item) for key, item in value.items()}
        return value
