"""The reviewer: one agent for each lens and each part of the diff, and one verdict from all."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from gitteam.agent.base import Agent, Assignment, Note, Outcome, Tool, ToolResult
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.review import refuter
from gitteam.review.base import Finding, Review, ReviewRequest, Skipped
from gitteam.review.briefing import RULES, first_message
from gitteam.review.diff import FileChange, read_changes, skipped_files, split
from gitteam.review.history import HistoryTools
from gitteam.review.panel import combine, panel_roles
from gitteam.review.signals import weakened_checks
from gitteam.review.verdict import FindingChecker, VerdictArguments
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.workspace.base import Lease, Workspace, Workspaces
from gitteam.workspace.files.commit_files import CommitFiles

VERDICT = "Verdict"
_READERS_AT_ONCE = 6


def lists_bash(role: Role) -> bool:
    return any(tool.partition("(")[0] == "Bash" for tool in role.tools or ())


@dataclass(frozen=True, kw_only=True)
class AgentReviewer:
    repo: Repo
    config: Config
    agents: Agent
    roles: Roles
    workspaces: Workspaces | None = None

    async def review(self, request: ReviewRequest) -> Review:
        try:
            review = await self._review(request)
        except (GitteamError, OSError) as error:
            review = Review(verdict=None, summary=str(error))
        return replace(review, commit=request.head, skipped=review.skipped + request.left_out)

    async def _review(self, request: ReviewRequest) -> Review:
        changes = await asyncio.to_thread(
            read_changes, self.repo, request.base, request.head, request.paths
        )
        if not changes:
            return Review(verdict=None, summary="Nothing to review: the diff is empty.", empty=True)
        signals = await asyncio.to_thread(weakened_checks, changes, self.config.ci)
        parts = split(changes)
        readings = {}
        for role in panel_roles(self.roles, self.config.lenses):
            for number, part in enumerate(parts, 1):
                name = role.name if len(parts) == 1 else f"{role.name} {number}/{len(parts)}"
                message = first_message(request, changes, part, signals, shared=len(parts) > 1)
                checker = FindingChecker(self.repo, request, changes)
                readings[name] = _Reading(self, request, role, part, message, checker)
        seats = asyncio.Semaphore(_READERS_AT_ONCE)
        async with asyncio.TaskGroup() as group:
            tasks = {name: group.create_task(each.review(seats)) for name, each in readings.items()}
        review = combine({name: task.result() for name, task in tasks.items()})
        return replace(review, skipped=skipped_files(changes) + review.skipped)

    @asynccontextmanager
    async def sandbox_for(self, role: Role, commit: str) -> AsyncIterator[Workspace | None]:
        """A throwaway checkout for a role that lists Bash, where it can be made read-only."""
        if not (lists_bash(role) and self.workspaces and self.workspaces.sandbox != "none"):
            yield None
            return
        workspace = await self.workspaces.open(
            Lease(purpose="scratch", commit=commit, read_only=True)
        )
        try:
            # Even if set-up fails, the code can be read and searched.
            await workspace.prepare()
            yield workspace
        finally:
            await workspace.close()


@dataclass
class _Reading:
    """One role's review of one part."""

    reviewer: AgentReviewer
    request: ReviewRequest
    role: Role
    part: Sequence[FileChange]
    message: str
    checker: FindingChecker
    _challenged: bool = field(default=False, init=False)
    _cost_usd: float = field(default=0, init=False)

    async def review(self, seats: asyncio.Semaphore) -> Review:
        try:
            async with seats, self.reviewer.sandbox_for(self.role, self.request.head) as workspace:
                outcome = await self._converse(workspace)
            if outcome.tool != VERDICT:
                raise GitteamError(_why_no_verdict(outcome))
            review = await self.checker.review_from(VerdictArguments(**outcome.arguments))
        except (GitteamError, OSError) as error:
            unread = (Skipped(file=each.path, reason="no verdict") for each in self.part)
            review = Review(verdict=None, summary=str(error), skipped=tuple(unread))
        findings = (replace(each, reviewers=(self.role.name,)) for each in review.findings)
        return replace(review, findings=tuple(findings), cost_usd=self._cost_usd)

    async def _converse(self, workspace: Workspace | None) -> Outcome:
        """Resume this request's conversation, passing over those that ended without a verdict."""
        tool = Tool(
            VERDICT,
            "Give your verdict with all your findings. Once it is accepted, your turn ends.",
            VerdictArguments,
            self._judge,
            repeatable=True,
            essential=True,
        )
        attempts = count(1)
        while True:
            assignment = self._assignment(self.role, tool, self.message, next(attempts))
            outcome = await self._run(
                replace(assignment, briefing=RULES, must_call=VERDICT, workspace=workspace)
            )
            if outcome.tool == VERDICT or not outcome.replayed:
                return outcome

    async def _judge(self, arguments: VerdictArguments) -> ToolResult:
        findings = refuter.blocking(await self.checker.review_from(arguments))
        if findings and not self._challenged:
            self._challenged = True
            with suppress(GitteamError, OSError):
                if objections := await self._refute(findings):
                    return ToolResult(objections)
        return ToolResult("Recorded.", ends_turn=True)

    async def _refute(self, findings: Sequence[Finding]) -> str | None:
        role = self.reviewer.roles.get(refuter.ROLE)
        if not role.agent:
            role = replace(role, agent=self.role.agent, command=self.role.command)
        assignment = self._assignment(
            role, refuter.OBJECTIONS, refuter.challenge(findings), findings
        )
        outcome = await self._run(replace(assignment, briefing=refuter.BRIEFING, retries=0))
        return refuter.objections_text(findings, outcome)

    def _assignment(self, role: Role, tool: Tool[Any], message: str, variant: object) -> Assignment:
        repo, request = self.reviewer.repo, self.request
        # A CI report that arrived since a crash does not make it another request.
        identity = repr((replace(request, ci_report=""), self.role, self.part, role.name, variant))
        return Assignment(
            role=replace(role, disallowed_tools=(*role.disallowed_tools, "Write", "Edit")),
            member=role.name,
            conversation=f"review-{hashlib.sha256(identity.encode()).hexdigest()[:20]}",
            prompts=[Note("change", message)],
            files=CommitFiles(repo, request.head),
            tools=[*HistoryTools(repo, request).tools(), tool],
            default_model=self.reviewer.config.review_model,
            task_id=request.task_id,
            # Only in the gate: a stranger's change must not write what later reviews believe.
            may_remember=request.task_id is not None,
        )

    async def _run(self, assignment: Assignment) -> Outcome:
        outcome = await self.reviewer.agents.run(assignment)
        self._cost_usd += outcome.cost_usd
        return outcome


def _why_no_verdict(outcome: Outcome) -> str:
    if outcome.ending in ("reply", "silent"):
        return "The reviewer stopped without calling Verdict."
    return f"The reviewer could not finish: {outcome.text or outcome.ending}"
