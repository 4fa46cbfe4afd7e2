"""What the gate takes and returns, and the Lander seam."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from gitteam.board.task import Landing


@dataclass(frozen=True, kw_only=True)
class Submission:
    task_id: str
    commit: str
    base: str | None = None
    """The last commit that the work took from gitteam: where it branched, or `Returned.merge`.

    What lies behind it is not part of the change, even once the user drops it from the target.
    """
    message: str
    verbatim: bool = False
    """The message may keep its trailers and issue references: no model chose them."""
    title: str
    body: str = ""
    acceptance: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    strict_scope: bool = False
    approved: bool = False
    """A person approved this very commit."""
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


@dataclass(frozen=True)
class Held:
    """The change waits outside the train. Submitting it again repeats no finished work."""

    cause: Literal["approval", "checkout", "merge", "mail", "withdrawn"]
    text: str
    lasts: Callable[[], bool] | None = field(default=None, compare=False)
    """A blocking check that the obstacle is still there, so that asking again costs little."""


@dataclass(frozen=True)
class Failed:
    """No fault of the author's, and no pass either: no verdict, a red base, a refused push."""

    text: str


GateOutcome = Landed | Returned | Held | Failed

BeforeLanding = Callable[[Landing], Awaitable[Held | None]]
"""Awaited just before the target moves, to record the proof or to hold the change."""


@dataclass(frozen=True)
class TargetMoved:
    """The target is no longer at the candidate's parent."""


class Lander(Protocol):
    """Moves the target: locally, by a push, or through a pull request."""

    @property
    def target(self) -> str: ...

    async def tip(self) -> str:
        """The commit that new work builds on."""

    async def contains(self, commit: str) -> bool:
        """Whether a candidate has landed. Recovery asks this."""

    async def land(self, landing: Landing) -> Landed | TargetMoved | Held | Failed:
        """Move the target from `landing.parent` to `landing.commit`, or not at all."""
