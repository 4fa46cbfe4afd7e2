"""`gitteam review --fix`: a teammate mends a branch's findings, and the branch is reviewed again.

Each branch has a team of its own for this, so the user's other tasks are neither run nor changed.
"""

import asyncio
import hashlib
import re
from dataclasses import dataclass, replace

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.errors import ExitCode, GitteamError
from gitteam.events import EventLog
from gitteam.gate.landers.checkout.repair import try_to_repair_landings
from gitteam.gate.landers.local import LocalLander
from gitteam.git.history import is_ancestor
from gitteam.git.repo import Repo
from gitteam.git.worktrees import uncommitted_files
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from gitteam.review.base import Review
from gitteam.review.output.text import finding_text
from gitteam.review.scratch import open_scratch_repo
from gitteam.review.selection import Selection, select
from gitteam.review.settings import Overrides, unedited_guards, unedited_settings
from gitteam.review.standalone import review_checkout
from gitteam.team.lifecycle import landing, rounds, tasks
from gitteam.team.run.loop import RunOptions
from gitteam.team.run.result import RunResult
from gitteam.team.start import preflight
from gitteam.team.start.launch import launch
from gitteam.team.start.parts import TeamParts
from gitteam.team.state.run_info import active_run, only_run

_TASK = """\
A reviewer read the branch that you are working on, and reported what follows. Mend each finding \
with the smallest change that does so, and keep what the branch is meant to do. If CI already \
fails, mend that too. If a finding is wrong, leave that code as it is and give the evidence in \
your summary. The branch began at commit {base}."""


@dataclass(frozen=True, kw_only=True)
class FixResult:
    review: Review
    """The last review of the branch."""
    branch: str
    team: str
    commits: tuple[str, ...] = ()
    """These were added to the branch."""
    reason: str = ""
    """Why the work ended early, if it did."""
    cost_usd: float = 0
    unpriced_tokens: int = 0

    def plus_cost_of(self, step: Review | RunResult) -> "FixResult":
        tokens = self.unpriced_tokens + step.unpriced_tokens
        return replace(self, cost_usd=self.cost_usd + step.cost_usd, unpriced_tokens=tokens)

    @property
    def exit_code(self) -> ExitCode:
        if self.reason or self.review.verdict in ("FIX FIRST", "REWORK"):
            return ExitCode.WORK_REMAINS
        return ExitCode.OK if self.review.verdict or self.review.empty else ExitCode.NO_VERDICT


class BranchFix:
    """Making one checks the branch and its settings, and blocks. No model is called."""

    def __init__(self, repo: Repo, selection: Selection, overrides: Overrides) -> None:
        self.branch = _branch_to_fix(repo, selection.revisions)
        selection = replace(selection, revisions=self.branch)
        with open_scratch_repo(repo) as view:
            request = select(view, selection)
        # A base such as HEAD~2 would move with every fix.
        self._selection = replace(selection, base=request.base)
        self._overrides = overrides
        config, roles = unedited_settings(repo, request, overrides)
        config = replace(config.override(**overrides.settings), target=self.branch, land="local")
        preflight.choose_target(repo, config)
        paths = TeamPaths(repo, _team_for(self.branch))
        if active_run(paths):
            raise GitteamError(
                f"The findings on {self.branch} are being mended already.",
                f"Follow that with `gitteam watch --team {paths.team}`.",
            )
        try_to_repair_landings(repo)
        self.events = EventLog(paths.events)
        self._team = TeamParts(
            paths=paths,
            config=config,
            board=Board(paths),
            mailbox=Mailbox(paths, config.members, events=self.events),
            roles=roles,
            events=self.events,
            lander_for=lambda _, target: LocalLander(paths, target),
            guards=unedited_guards(repo, request, overrides, config, self.events.warn),
            instructions_from=request.base,
        )

    async def review(self, spent_usd: float = 0) -> Review:
        """Review the branch's commits. A teammate could not mend uncommitted edits."""
        budget = {"budget_usd": self._team.config.budget_usd - spent_usd}
        overrides = replace(self._overrides, settings={**self._overrides.settings, **budget})
        return await review_checkout(self._team.paths.repo, self._selection, overrides, self.events)

    def check_edits(self, review: Review) -> None:
        """Raise if the user's uncommitted edits stand in the way of a fix. It blocks."""
        repo = self._team.paths.repo
        if repo.current_branch() != self.branch:
            return
        edited = set(uncommitted_files(repo.tree_git))
        if not review.empty:
            edited &= {finding.file for finding in review.findings}
        if edited:
            raise GitteamError(
                f"--fix works on commits, and {min(edited)} has uncommitted edits.",
                "Commit or stash them, then run this again.",
            )

    def unchanged(self, review: Review) -> FixResult:
        team = self._team.paths.team
        return FixResult(review=review, branch=self.branch, team=team).plus_cost_of(review)

    async def mend(self, review: Review, note: str = "") -> FixResult:
        """Mend and review until the verdict is SHIP. `note` is what else the person asks for."""
        config, paths = self._team.config, self._team.paths
        result = self.unchanged(review)
        done: list[Task] = []
        # Minor findings are mended once. After that, only a verdict other than SHIP needs work.
        has_work = bool(note) or has_findings(review)
        if review.verdict or note:
            await asyncio.to_thread(self._close_outdated, self._body(review, note))
        while has_work:
            rounds_left = rounds.left_after(done, config)
            usd_left = config.budget_usd - result.cost_usd
            if reason := _cap_reached(rounds_left, usd_left):
                return replace(result, reason=reason)
            task = await asyncio.to_thread(self._open_task, self._body(result.review, note))
            run = await self._run(rounds_left, usd_left)
            commits = (*result.commits, *(t.landing.commit for t in run.completed if t.landing))
            result = replace(result, commits=commits).plus_cost_of(run)
            task = await asyncio.to_thread(self._team.board.get, task.id)
            if task.status != "completed":
                return replace(result, reason=_why_unfinished(run, paths.team))
            if result.cost_usd >= config.budget_usd:
                return replace(result, reason="The budget was spent before the last review.")
            review = await self.review(result.cost_usd)
            result = replace(result, review=review).plus_cost_of(review)
            done.append(task)
            has_work = review.verdict not in ("SHIP", None)
        return result

    def _body(self, review: Review, note: str) -> str:
        parts = [_TASK.format(base=self._selection.base), *map(finding_text, review.findings)]
        if review.verdict == "REWORK" or not review.findings:
            parts.append(f"The reviewer says {review.verdict}: {review.summary}")
        if note:
            parts.append(f"The person asks:\n{note}")
        return "\n\n".join(parts)

    def _close_outdated(self, body: str) -> None:
        """Close the tasks that an earlier start left, except the one for these findings."""
        board, git = self._team.board, self._team.paths.repo.git
        with only_run(self._team.paths):
            for task in board.tasks().values():
                if task.finished:
                    continue
                if task.landing and is_ancestor(git, task.landing.commit, self.branch):
                    landing.complete(board, task, task.landing)
                elif task.body != body:
                    tasks.cancel(board, [task.id], USER, "The findings have changed.")

    def _open_task(self, body: str) -> Task:
        """Take up the task that an earlier start left for these findings, or add one."""
        board = self._team.board
        with only_run(self._team.paths):
            known = board.tasks().values()
            task = next((each for each in known if each.body == body and not each.finished), None)
            if not task:
                title = f"Mend the review's findings on {self.branch}"
                new = Task(id=f"fix-{len(known) + 1}", title=title, body=body)
                return tasks.add(board, [new], USER)[0]
            if task.status == "parked" and not task.awaits_decision:
                return tasks.retry(board, [task.id], USER)[0]
            return task

    async def _run(self, max_rounds: int, budget_usd: float) -> RunResult:
        config = replace(self._team.config, max_rounds=max_rounds, budget_usd=budget_usd)
        options = RunOptions(approve=True, fix_ci=True, new_budget=True)
        return await launch(replace(self._team, config=config), None, options, {})


def has_findings(review: Review) -> bool:
    return bool(review.verdict and (review.findings or review.verdict != "SHIP"))


def _branch_to_fix(repo: Repo, name: str | None) -> str:
    branch = repo.current_branch() if name in (None, "HEAD") else name
    if not branch:
        raise GitteamError(
            "HEAD is detached, so there is no branch to add the fixes to.",
            "Make one with `git switch -c NAME`.",
        )
    if name and not repo.branch_tip(branch):
        raise GitteamError(
            f"--fix adds commits to a local branch, and `{name}` is not one.",
            "Name a branch, and if need be its start with --base.",
        )
    return branch


def _team_for(branch: str) -> str:
    digest = hashlib.sha256(branch.encode(errors="replace")).hexdigest()[:6]
    return f"fix-{re.sub('[^A-Za-z0-9]+', '-', branch)[:24]}-{digest}"


def _cap_reached(rounds_left: int, usd_left: float) -> str:
    if rounds_left <= 0:
        return "The fixes have used up their rounds (`max_rounds`)."
    return "The budget is spent. Allow more with --budget." if usd_left <= 0 else ""


def _why_unfinished(run: RunResult, team: str) -> str:
    lines = [run.reason]
    for item in run.remaining:
        lines.append(item.why)
        if item.task.awaits_decision:
            lines.append(f"To decide: {item.way_on} --team {team}")
    return "\n".join(filter(None, lines)) or "The fix was not finished."
