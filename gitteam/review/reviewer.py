"""Runs one agent for each lens and each part of the diff, and combines their reviews."""

import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.agent.base import (
    Agent,
    Assignment,
    Note,
    Outcome,
    Tool,
    ToolResult,
    UnderReview,
    end_turn,
)
from gitteam.agent.brief import remark_notes
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.model.choice import review_model
from gitteam.review import refuter
from gitteam.review.base import Finding, Review, ReviewRequest, Skipped
from gitteam.review.briefing import (
    NO_SANDBOX,
    RULES,
    RUNNING_COMMANDS,
    first_message,
    refuter_context,
)
from gitteam.review.change.commands import ReviewCommands, with_gate_tools
from gitteam.review.change.diff import FileChange, split
from gitteam.review.change.hidden import IsHidden, without_hidden
from gitteam.review.change.history import HistoryTools
from gitteam.review.change.project_rules import ProjectRules
from gitteam.review.change.skipping import changes_to_review, skipped_files, unread_part
from gitteam.review.change.weakened_checks import weakened_checks
from gitteam.review.ids import with_ids
from gitteam.review.panel import combine, panel_roles
from gitteam.review.verdict import FindingChecker, VerdictArguments
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.workspace.base import Lease, Workspace, Workspaces
from gitteam.workspace.reading.commit_files import CommitFiles

VERDICT = "Verdict"
_MAX_PARALLEL_REVIEWS = 6


def lists_bash(role: Role) -> bool:
    return any(tool.partition("(")[0] == "Bash" for tool in role.tools or ())


@dataclass(frozen=True)
class _Job:
    """Describes one role's review of one part of the diff, and collects what its agents cost."""

    request: ReviewRequest
    role: Role
    part: Sequence[FileChange]
    message: str
    checker: FindingChecker
    paths: Sequence[str]
    """The paths of the whole change."""
    rules: str
    outcomes: list[Outcome] = field(default_factory=list)

    def name(self, *key: object) -> str:
        """Name what is stored for this job and `key`. The name is the same after a crash."""
        # The CI report is left out, so that one that arrived since a crash does not start afresh.
        identity = repr((replace(self.request, ci_report=""), self.role, self.part, *key))
        return f"review-{hashlib.sha256(identity.encode()).hexdigest()[:20]}"


@dataclass(frozen=True, kw_only=True)
class AgentReviewer:
    repo: Repo
    config: Config
    agents: Agent
    roles: Roles
    commands: ReviewCommands | None = None
    """Only the gate's reviewers have these."""
    workspaces: Workspaces | None = None
    """Outside the gate, a role that lists Bash gets a read-only checkout from here."""
    is_hidden: IsHidden = field(default=lambda _: False)
    """Tells which files a rule forbids reading."""
    rules_from: str | None = None
    """The project's rules are read from this commit, and not from each change's base."""

    def rules_for(self, request: ReviewRequest) -> ProjectRules:
        return ProjectRules(self.repo, self.rules_from or request.base)

    async def review(self, request: ReviewRequest) -> Review:
        rules = self.rules_for(request)
        try:
            changes = await asyncio.to_thread(
                changes_to_review, self.repo, request, self.config, rules
            )
        except (GitteamError, OSError) as error:
            return Review(verdict=None, summary=str(error), commit=request.head)
        return await self.review_changes(request, changes)

    async def review_changes(self, request: ReviewRequest, changes: Sequence[FileChange]) -> Review:
        """Review a diff that has been read from git. A failure gives a review with no verdict."""
        try:
            review = await self._review(request, changes)
        except (GitteamError, OSError) as error:
            review = Review(verdict=None, summary=str(error))
        skipped = review.skipped + request.left_out
        findings = with_ids(review.findings)
        return replace(review, findings=findings, commit=request.head, skipped=skipped)

    async def _review(self, request: ReviewRequest, changes: Sequence[FileChange]) -> Review:
        if not changes:
            return Review(verdict=None, summary="Nothing to review: the diff is empty.", empty=True)
        unread = [change for change in changes if request.patches.get(change.path) != ""]
        warnings = await asyncio.to_thread(
            weakened_checks, self.repo, request, unread, self.config.ci
        )
        changes = without_hidden(changes, self.is_hidden)
        paths = sorted({path for change in changes for path in (change.path, change.old_path)})
        rules = await asyncio.to_thread(self.rules_for(request).for_reviewers, paths)
        skipped = skipped_files(changes)
        changes = [unread_part(change, request) for change in changes]
        with_warnings = replace(request, notes=(*request.notes, *warnings))
        panel = panel_roles(self.roles, self.config.lenses, request.lenses)
        part_count = sum(1 for _ in split(changes))
        checker = FindingChecker(self.repo, request, changes)
        semaphore = asyncio.Semaphore(_MAX_PARALLEL_REVIEWS)
        tasks = {}
        async with asyncio.TaskGroup() as group:
            for role in panel:
                for number, part in enumerate(split(changes), 1):
                    # A job is made only when it can start, since it holds a copy of its part.
                    await semaphore.acquire()
                    name = f"{role.name} {number}/{part_count}" if part_count > 1 else role.name
                    message = first_message(with_warnings, changes, part, part_count > 1, rules)
                    job = _Job(request, role, part, message, checker, paths, rules)
                    tasks[name] = group.create_task(self._run_job(job))
                    tasks[name].add_done_callback(lambda _: semaphore.release())
        review = combine({name: task.result() for name, task in tasks.items()})
        return replace(review, skipped=(*skipped, *review.skipped))

    async def _run_job(self, job: _Job) -> Review:
        try:
            if self.commands:
                review = await self._review_in_gate(job, self.commands)
            else:
                review = await self._review_outside_gate(job)
        except (GitteamError, OSError) as error:
            unread = (Skipped(file=each.path, reason="no verdict") for each in job.part)
            review = Review(verdict=None, summary=str(error), skipped=tuple(unread))
        findings = (replace(each, reviewers=(job.role.name,)) for each in review.findings)
        return replace(
            review,
            findings=tuple(findings),
            cost_usd=sum(each.cost_usd for each in job.outcomes),
            unpriced_tokens=sum(each.unpriced_tokens for each in job.outcomes),
        )

    async def _review_in_gate(self, job: _Job, commands: ReviewCommands) -> Review:
        job = replace(job, role=with_gate_tools(job.role))
        if not commands.allows(job.role):
            return await self._ask_for_verdict(job)
        rules = RUNNING_COMMANDS.format(ci=self.config.ci)
        if commands.workspaces.sandbox == "none":
            rules += f"\n{NO_SANDBOX}"
        async with commands.open(job.request, job.role, job.name()) as checkouts:
            review = await self._ask_for_verdict(job, rules, checkouts.tools())
        return replace(review, commands=checkouts.log.lines())

    async def _review_outside_gate(self, job: _Job) -> Review:
        # Bash needs a checkout, and only a sandbox can make that read-only.
        if not (lists_bash(job.role) and self.workspaces and self.workspaces.sandbox != "none"):
            return await self._ask_for_verdict(job)
        lease = Lease(purpose="scratch", commit=job.request.head, read_only=True)
        workspace = await self.workspaces.open(lease)
        try:
            await workspace.prepare()  # Even if set-up fails, the code can be read.
            return await self._ask_for_verdict(job, workspace=workspace)
        finally:
            await workspace.close()

    async def _ask_for_verdict(
        self,
        job: _Job,
        more_rules: str = "",
        more_tools: Sequence[Tool[Any]] = (),
        workspace: Workspace | None = None,
    ) -> Review:
        tools, attempt = [*more_tools, self._verdict_tool(job)], 1
        briefing = f"{RULES}\n\n{more_rules}"
        options = {"briefing": briefing, "must_call": VERDICT, "workspace": workspace}
        while True:
            outcome = await self._run_agent(job, job.role, tools, job.message, attempt, **options)
            if outcome.tool == VERDICT:
                return await job.checker.review_from(VerdictArguments(**outcome.arguments))
            if outcome.replayed:  # This stored conversation ended earlier without a verdict.
                attempt += 1
            elif outcome.ending in ("reply", "silent"):
                raise GitteamError("The reviewer stopped without calling Verdict.")
            else:
                reason = outcome.text or outcome.ending
                raise GitteamError(f"The review could not finish: {reason}")

    def _verdict_tool(self, job: _Job) -> Tool[VerdictArguments]:
        """Make a tool that accepts a verdict unless the refuter, which is asked once, objects."""
        asked_refuter = False

        async def run(arguments: VerdictArguments) -> ToolResult:
            nonlocal asked_refuter
            review = await job.checker.review_from(arguments)
            blocking = [finding for finding in review.findings if finding.severity != "minor"]
            if review.verdict != "SHIP" and blocking and not asked_refuter:
                asked_refuter = True
                with suppress(GitteamError, OSError):
                    if objections := await self._ask_refuter(job, blocking):
                        return ToolResult(objections)
            return await end_turn(arguments)

        help_text = "Give your verdict with all your findings. Once it is accepted, your turn ends."
        return Tool(VERDICT, help_text, VerdictArguments, run, repeatable=True, essential=True)

    async def _ask_refuter(self, job: _Job, findings: Sequence[Finding]) -> str | None:
        role = self.roles.get(refuter.ROLE)
        if not role.agent:
            role = replace(role, agent=job.role.agent, command=job.role.command)
        context = refuter_context(job.request, job.part, job.rules)
        message = f"{refuter.first_message(findings)}\n\n{context}".strip()
        outcome = await self._run_agent(
            job, role, [refuter.OBJECTIONS], message, findings, briefing=refuter.BRIEFING, retries=0
        )
        return refuter.objections_text(findings, outcome)

    async def _run_agent(
        self,
        job: _Job,
        role: Role,
        tools: list[Tool[Any]],
        message: str,
        key: object,
        **options: Any,
    ) -> Outcome:
        """Run a read-only agent. The same job, role and `key` resume the same conversation."""
        request = job.request
        said = await asyncio.to_thread(remark_notes, self.repo, request.remarks, request.task_id)
        assignment = Assignment(
            role=replace(
                role,
                model=role.model or review_model(self.config),
                disallowed_tools=(*role.disallowed_tools, "Write", "Edit"),
            ),
            member=role.name,
            conversation=job.name(role.name, key),
            prompts=[Note("change", message), *said],
            files=CommitFiles(self.repo, request.head),
            tools=[*HistoryTools(self.repo, request, self.is_hidden).tools(), *tools],
            review=UnderReview(request.base, job.paths),
            task_id=request.task_id,
            # Only the gate's reviews write memory, so a stranger's change cannot sway later ones.
            may_remember=request.task_id is not None,
            **options,
        )
        outcome = await self.agents.run(assignment)
        job.outcomes.append(outcome)
        return outcome
