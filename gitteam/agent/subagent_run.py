"""Runs a subagent once, for a model's Agent tool or for `gitteam ask`."""

import hashlib
import re
import time
from dataclasses import dataclass, replace

from gitteam.agent.base import Agent, Assignment, Outcome
from gitteam.errors import GitteamError
from gitteam.roles.parse import role_name
from gitteam.text import one_line, plural
from gitteam.workspace.base import Lease, Snapshot, Workspaces

BRIEFING = "Your caller sees only your last message, and cannot answer questions. Make it complete."
_PLAN_MODE = "You are in plan mode: read, and change nothing."
_ID = re.compile(r"([\w-]+)\.([0-9a-f]{8})(\.isolated)?")


@dataclass(frozen=True)
class SubagentId:
    """Names a subagent. Together with its transcript, this is enough to resume it."""

    role: str
    serial: str
    isolated: bool

    @classmethod
    def new(cls, role: str, seed: object, *, isolated: bool) -> "SubagentId":
        serial = hashlib.sha256(ascii(seed).encode()).hexdigest()[:8]
        return cls(role_name(role), serial, isolated)

    @classmethod
    def parse(cls, text: str) -> "SubagentId":
        if not (match := _ID.fullmatch(text)):
            raise cls.unknown(text)
        return cls(match[1], match[2], bool(match[3]))

    @staticmethod
    def unknown(text: str) -> GitteamError:
        problem = f"There is no subagent `{one_line(text)}` to resume."
        return GitteamError(problem, "Use the id that its answer gave.")

    def __str__(self) -> str:
        suffix = ".isolated" if self.isolated else ""
        return f"{self.role}.{self.serial}{suffix}"

    @property
    def branch(self) -> str:
        return f"gitteam/subagent/{self.role}-{self.serial}"


@dataclass(frozen=True)
class WorktreeSource:
    """The pool and the commit from which an isolated subagent's worktree is made."""

    workspaces: Workspaces
    commit: str


@dataclass(frozen=True)
class Report:
    id: SubagentId
    outcome: Outcome
    seconds: float
    change: Snapshot | None = None
    """What it changed in a worktree of its own."""

    @property
    def finished(self) -> bool:
        return self.outcome.ending == "reply"

    @property
    def usage_text(self) -> str:
        uses = plural(self.outcome.tool_uses, "tool use")
        return f"id: {self.id}, {self.outcome.tokens:,} tokens, {uses}, {self.seconds:.1f} s"


async def run_subagent(
    agent: Agent, assignment: Assignment, subagent: SubagentId, worktree: WorktreeSource | None
) -> Report:
    started = time.monotonic()
    assignment = replace(assignment, briefing=BRIEFING)
    if assignment.role.permission_mode == "plan":
        assignment = replace(assignment, write_refusal=lambda: _PLAN_MODE)
    if not worktree:
        outcome = await _run_for_answer(agent, assignment)
        return Report(subagent, outcome, time.monotonic() - started)
    # The branch is created by the first change, so an unchanged worktree leaves nothing behind.
    lease = Lease(purpose="scratch", commit=worktree.commit, branch=subagent.branch)
    callers_workspace, workspace = assignment.workspace, await worktree.workspaces.open(lease)
    try:
        if not (setup := await workspace.prepare()).ok:
            raise GitteamError(f"Set-up failed in the subagent's worktree:\n{setup.output}")
        assignment = replace(assignment, files=workspace, workspace=workspace, on_write=None)
        outcome = await _run_for_answer(agent, assignment)
        snapshot = await workspace.snapshot(one_line(assignment.prompts[-1].text, 72))
    finally:
        await workspace.close()
    change = snapshot if snapshot.changed else None
    if change and callers_workspace:
        await callers_workspace.make_readable(change.commit)
    return Report(subagent, outcome, time.monotonic() - started, change)


async def _run_for_answer(agent: Agent, assignment: Assignment) -> Outcome:
    outcome = await agent.run(assignment)
    if outcome.ending == "reply" and not outcome.text:
        return replace(outcome, ending="silent", text="The model stopped without an answer.")
    return outcome
