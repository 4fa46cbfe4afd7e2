"""A task, as the board stores it."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["pending", "in_progress", "in_review", "completed", "parked", "cancelled"]
TaskType = Literal["change", "research"]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Something that a task asked of a person or the lead, and the reply once there is one."""

    kind: Literal["question", "plan", "change"]
    text: str
    subject: str = ""
    """For a change: the submission that the reply is about."""
    granted: bool | None = None
    reply: str = ""


@dataclass(frozen=True, kw_only=True)
class Landing:
    """The proof for one commit, recorded before the target moves."""

    commit: str
    tree: str
    parent: str
    target: str
    submission: str
    ci_command: str
    ci_outcome: str
    verdict: str
    review_summary: str = ""


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str
    title: str
    body: str = ""
    acceptance: tuple[str, ...] = ()
    type: TaskType = "change"
    after: tuple[str, ...] = ()
    role: str | None = None
    assignee: str | None = None
    scope: tuple[str, ...] = ()
    strict_scope: bool = False
    """A person set the scope, so a change outside it waits for one."""
    plan_first: bool = False
    land_with: str | None = None
    """The task whose submission this one branches from; both land as one commit."""
    parent: str | None = None
    children: tuple[str, ...] = ()
    """Kept by the board, so that nothing has to search for the tasks that name this parent."""
    closes: int | None = None
    created: float = 0
    created_by: str = "user"
    approved: bool = True
    """False for a task that the lead planned or a remote sent, until a person lets it run."""
    seals: tuple[str, ...] = ()
    """Kept by the board: each clone's proof of what was approved there."""

    status: Status = "pending"
    owner: str | None = None
    claimed_by: Literal["run", "person"] | None = None
    clone: str | None = None
    """Which clone made the latest claim, and so holds the work."""
    attempt: int = 0
    rounds: int = 0
    conversation: int = 0
    """Goes up whenever the task is to start a fresh conversation."""
    feedback: str = ""
    """Why the task came back; its next turn starts with this."""
    merge: str | None = None
    """A commit to merge into the worktree before that turn."""
    base: str | None = None
    """The last commit that the work took from the target: its branch point or its last merge."""
    submission: str | None = None
    summary: str = ""
    """A change's commit message, or the report of a research task."""
    reason: str = ""
    """Why it is parked or held."""
    decision: Decision | None = None
    landing: Landing | None = None

    @property
    def waits_on(self) -> tuple[str, ...]:
        partner = (self.land_with,) if self.land_with else ()
        return tuple(dict.fromkeys(self.after + partner + self.children))

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "cancelled")

    @property
    def awaits_decision(self) -> bool:
        return self.decision is not None and self.decision.granted is None
