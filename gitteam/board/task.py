"""Defines a task, with the fields that the board stores for it."""

from dataclasses import dataclass, field
from typing import Literal

Status = Literal["pending", "in_progress", "in_review", "completed", "parked", "cancelled"]
TaskType = Literal["change", "research"]
YesOrNo = Literal["yes", "no"]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Holds a request for an answer or approval. `granted` is None until someone replies."""

    kind: Literal["question", "plan", "change"]
    text: str
    subject: str = ""
    """For a change, this is the submitted commit that needs approval."""
    granted: bool | None = None
    reply: str = ""


@dataclass(frozen=True, kw_only=True)
class Landing:
    """Records a commit's CI result and verdict. It is stored before the target branch moves."""

    commit: str
    tree: str
    parent: str
    target: str
    submission: str
    ci_command: str
    ci_outcome: str
    verdict: str
    review_summary: str = ""
    merged_files: tuple[str, ...] = ()
    """Code resolved a conflict in these. The verdict is on the submission and on that merge."""
    # Seals hash the repr of a pull request's landing, and those made before this field must hold.
    review_commands: tuple[str, ...] = field(default=(), repr=False)
    batch_commit: str = field(default="", repr=False)
    batch_tree: str = field(default="", repr=False)
    """If CI tested it only as part of a batch, these are the batch's last commit and its tree."""


@dataclass(frozen=True, kw_only=True)
class Pull:
    """Records the pull request that a task was last pushed to, and what was said there."""

    number: int
    url: str
    branch: str
    head: str
    state: Literal["open", "merged", "closed"]
    landing: Landing
    """The proof of what was pushed. It stays while the task is revised."""
    attempt: int = 0
    """The task's attempt at the time. After a retry, a closed pull request is replaced."""
    handled: tuple[str, ...] = ()
    """The keys of the comments and failed checks that have gone to the teammate."""
    unanswered: tuple[str, ...] = ()
    """The keys of the comments that get a reply once the revision is pushed."""
    reopened: bool = False
    """The task went on after it was completed, so it may have more commits than one."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """Describes one piece of work and, from `status` on, how far that work has come."""

    id: str
    title: str
    body: str = ""
    acceptance: tuple[str, ...] = ()
    type: TaskType = "change"
    after: tuple[str, ...] = ()
    """The tasks with these ids must be completed before this one can start."""
    only_if: str | None = None
    """This task starts if the outcome of that research task is yes, and is cancelled otherwise."""
    unless: str | None = None
    """This is like `only_if`, for the outcome no."""
    role: str | None = None
    assignee: str | None = None
    """This teammate should get the task. `owner` is whoever has claimed it."""
    scope: tuple[str, ...] = ()
    """The task is meant to change only these paths, which are written as in `.gitignore`."""
    strict_scope: bool = False
    """A person set the scope, so a change outside it needs a person's approval."""
    lenses: tuple[str, ...] = ()
    """These reviewer roles judge the change, as well as those that the config names."""
    plan_first: bool = False
    """The teammate must have its plan approved before it edits any file."""
    land_with: str | None = None
    """This task branches from that task's submission, and the two land as one commit."""
    parent: str | None = None
    children: tuple[str, ...] = ()
    """The board lists here the tasks whose `parent` is this one. This task waits for them."""
    closes: int | None = None
    """The task's commit closes the GitHub issue with this number."""
    created: float = 0
    created_by: str = "user"
    approved: bool = True
    """A task from the lead or from another clone is not approved until a person lets it run."""
    seals: tuple[str, ...] = ()
    """These keyed hashes show which clones have approved the task. See approval.py."""

    status: Status = "pending"
    owner: str | None = None
    claimed_by: Literal["run", "person"] | None = None
    clone: str | None = None
    """The clone with this id made the latest claim, so only it has the task's commits."""
    attempt: int = 0
    """Counts the claims, so that a late write by an earlier owner can be refused."""
    rounds: int = 0
    """Counts the tries at the task, such as submissions. The task parks at `max_rounds`."""
    conflicts: int = 0
    """Counts how many times in a row the task came back for nothing but a conflict."""
    conflicted: tuple[str, ...] = ()
    """The files of the last such conflict. Other changes to them wait until this one lands."""
    conversation: int = 0
    """Goes up by one whenever the task is to start a new conversation with the model."""
    feedback: str = ""
    """Says why the task was sent back. Its next turn starts with this text."""
    merge: str | None = None
    """This commit is merged into the task's worktree before its next turn."""
    base: str | None = None
    """The work branched from this commit of the target, or has merged it since."""
    submission: str | None = None
    """This is the commit that was last handed in for CI and review."""
    summary: str = ""
    """Holds the commit message of a change, or the report of a research task."""
    answer: str = ""
    """Holds what the teammate told the reviewer when it submitted the change again."""
    outcome: YesOrNo | None = None
    """Holds a research task's answer, if its question has one of these."""
    reason: str = ""
    """Says why the task is parked, or why its change cannot land yet."""
    decision: Decision | None = None
    landing: Landing | None = None
    pull: Pull | None = None

    @property
    def conditions(self) -> dict[str, YesOrNo]:
        """Map each research task that decides whether this one runs to the outcome it needs."""
        needed: dict[str | None, YesOrNo] = {self.only_if: "yes", self.unless: "no"}
        return {task_id: outcome for task_id, outcome in needed.items() if task_id}

    @property
    def condition_text(self) -> str:
        parts = [f"{task_id} answers {outcome}" for task_id, outcome in self.conditions.items()]
        return f"only if {' and '.join(parts)}" if parts else ""

    @property
    def waits_on(self) -> tuple[str, ...]:
        partner = (self.land_with,) if self.land_with else ()
        return tuple(dict.fromkeys(self.after + partner + self.children + (*self.conditions,)))

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "cancelled")

    @property
    def unmerged_in(self) -> str:
        """The address of the pull request that holds the task's change, until that is merged."""
        return self.pull.url if self.pull and self.pull.state != "merged" else ""

    def describe_landing(self, target: str) -> str:
        """Say where the change of a completed task is."""
        return f"Pushed to {self.unmerged_in}" if self.unmerged_in else f"Landed on {target}"

    def landed_as(self, commit: str) -> str:
        """Name a merged change by its pull request: a squash leaves `commit` off the target."""
        return f"#{self.pull.number}" if self.pull and self.pull.state == "merged" else commit

    @property
    def awaits_decision(self) -> bool:
        return self.decision is not None and self.decision.granted is None
