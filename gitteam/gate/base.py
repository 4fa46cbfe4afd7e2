"""Defines what the gate takes and returns, and the Lander protocol."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from gitteam.board.remarks import Remark
from gitteam.board.task import Landing


@dataclass(frozen=True, kw_only=True)
class Submission:
    task_id: str
    commit: str
    base: str | None = None
    """The commit that the work branched from, or the last `Returned.merge` that it merged.

    Its history is never part of the change, even if the user drops it from the target.
    """
    message: str
    verbatim: bool = False
    """The message keeps its trailers and issue references, because no model wrote it."""
    title: str
    body: str = ""
    acceptance: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    """What the person has said that bears on the task."""
    answer: str = ""
    """The author's reply to what sent the change back."""
    lenses: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    strict_scope: bool = False
    approved: bool = False
    """A person approved this exact commit."""
    partner: tuple[str, str] | None = None
    """The id and submission of the task that this one branched from and lands with."""
    closes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Landed:
    landing: Landing


@dataclass(frozen=True)
class Returned:
    """The author has work to do; `text` tells them what."""

    cause: Literal["findings", "rejected", "rework", "ci", "conflict", "secret", "empty"]
    text: str
    merge: str | None = None
    """A commit with the target's files, to merge into the worktree first."""
    conflicted: tuple[str, ...] = ()
    """The author is to resolve a conflict in these files."""


@dataclass(frozen=True)
class Held:
    """The change waits outside the train. A later submit reuses its CI run and verdict."""

    cause: Literal["approval", "checkout", "moving", "merge", "mail", "withdrawn"]
    text: str
    lasts: Callable[[], bool] | None = field(default=None, compare=False)
    """Checks whether the cause is still there, more cheaply than a new attempt. It blocks."""


@dataclass(frozen=True)
class Failed:
    """The change did not land, through no fault of its author, as when a push is refused."""

    text: str


GateOutcome = Landed | Returned | Held | Failed

BeforeLanding = Callable[[Landing], Awaitable[Held | None]]
"""Awaited just before the target moves, to record the proof or to hold the change."""


@dataclass(frozen=True)
class TargetMoved:
    """The target is no longer at the candidate's parent."""


LandResult = GateOutcome | TargetMoved


class Lander(Protocol):
    """Moves the target: locally, by a push, or through a pull request."""

    target: str
    lands_batches: bool
    """It can move the target by several commits, of which only the last was tested."""
    batches_per_move: int
    """So many CI runs' changes may share one move of the target, if they are ready together."""

    async def tip(self) -> str:
        """Return the commit that new work builds on."""

    async def contains(self, commit: str) -> bool:
        """Tell whether a candidate has landed, for example just before a crash."""

    async def land(self, landing: Landing) -> LandResult:
        """Move the target from `landing.parent` to `landing.commit`, or not at all."""
