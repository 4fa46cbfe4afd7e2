"""The public Python API. It wires the parts together; docs/api.md shows it in use.

Importing this module is cheap: the model SDK loads with the first call that needs it.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import USER, Config, load_config, load_template
from gitteam.errors import GitteamError
from gitteam.events import Event, EventLog, Notice
from gitteam.gate.base import Failed, GateOutcome, Held, Landed, Lander, Returned
from gitteam.git.repo import Repo
from gitteam.git.worktrees import list_worktrees
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import DEFAULT_TEAM, TeamPaths
from gitteam.review.base import Finding, Review
from gitteam.roles.library import Roles, load_roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.team.lifecycle import tasks
from gitteam.team.run.result import RunResult
from gitteam.team.state.run_info import RunInfo
from gitteam.team.user.steering import Steering

if TYPE_CHECKING:
    import git

    from gitteam.github.forge import GitHubForge
    from gitteam.review.settings import Overrides
    from gitteam.team.lifecycle.landing import BranchSubmission
    from gitteam.team.patterns.debate import Debate
    from gitteam.team.patterns.fix import FixResult
    from gitteam.team.run.issues.queue import IssueQueue
    from gitteam.team.start.parts import TeamParts
    from gitteam.team.submissions.undo import Undo
    from gitteam.team.user.doctor import Check

__all__ = [
    "Config",
    "Event",
    "Failed",
    "Finding",
    "GitteamError",
    "Held",
    "Landed",
    "Returned",
    "Review",
    "Role",
    "RunResult",
    "Task",
    "Team",
]

_OPTIONS_FOR_UNDO = ("ci", "setup", "land", "sandbox", "agent", "review_model")


class Team:
    """One team in one repository. Keyword settings override `.gitteam/config.toml`.

    `root` is a folder in the checkout, or a GitPython `Repo`.
    """

    def __init__(
        self,
        root: Path | str | git.Repo | None = None,
        name: str = DEFAULT_TEAM,
        *,
        template: str | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(root, str | os.PathLike | None):
            root = Path(root.working_dir)
        self._here = Repo.discover(Path(root) if root else None)
        self.paths = TeamPaths(users_checkout(self._here), name)
        home = self.paths.repo.root
        base = load_template(home, template) if template else None
        config = load_config(home, base).override(**settings)
        self.config = replace(config, started_in=Path(root or ".").resolve())
        self.events = EventLog(self.paths.events, redact=Secrets().redact)
        self.board = Board(self.paths)
        self.mailbox = Mailbox(self.paths, self.config.members, events=self.events)
        self._settings = settings
        self._template = template

    @cached_property
    def roles(self) -> Roles:
        """The roles that were read from files. `roles.add(Role(...))` defines one in code."""
        return load_roles(self.paths.repo.root)

    @cached_property
    def steering(self) -> Steering:
        return Steering(self.paths)

    def add_task(self, title: str, body: str = "", *, id: str = "", **fields: Any) -> Task:
        """Add a task. `fields` are further fields of Task, such as `after`, `role` and `scope`."""
        given: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()
        }
        given.setdefault("strict_scope", bool(given.get("scope")))
        return tasks.add(self.board, [Task(id=id, title=title, body=body, **given)], USER)[0]

    async def run(
        self,
        goal: str | None = None,
        *,
        issue: int | None = None,
        issues: str | None = None,
        attach: Sequence[Path | str] = (),
        approve: bool = True,
        attended: bool = False,
        at_terminal: bool = False,
        stay: bool = False,
        plan_only: bool = False,
        fix_ci: bool = False,
    ) -> RunResult:
        """Plan the goal, if any, and work on the tasks until none can go further.

        `issue` takes the goal from that issue instead. `attach` names files that go with the goal.
        `issues` is a label, whose open issues become tasks.
        Without `approve`, the run emits PlanProposed and waits for `steering.decide_plan`.
        With `at_terminal`, parked tasks and a spent budget wait too, until `steering.leave`.
        Cancelling saves everything, and the next call resumes the run.
        """
        from gitteam.team.run.loop import RunOptions
        from gitteam.team.start.goal import make_goal
        from gitteam.team.start.launch import launch

        options = RunOptions(
            approve=approve,
            attended=attended or at_terminal,
            at_terminal=at_terminal,
            stay=stay,
            plan_only=plan_only,
            fix_ci=fix_ci,
            new_budget=self._settings.get("budget_usd") is not None,
        )
        if goal and issue is not None:
            raise GitteamError("There is a goal and an issue.", "Give only one of them.")
        found = None
        if issue is not None:
            found = await asyncio.to_thread(lambda: self._forge(self.config).get_issue(issue))
        whole_goal = await asyncio.to_thread(make_goal, goal, found, [*map(Path, attach)])
        given = {key: self._settings.get(key) for key in _OPTIONS_FOR_UNDO}
        overrides = {key: value for key, value in given.items() if value is not None}
        parts = self._parts(self.config)
        if issues is not None:
            parts = replace(parts, issues=await asyncio.to_thread(self._issue_queue, issues))
        return await launch(parts, whole_goal, options, overrides)

    async def stream(self, goal: str | None = None, **options: Any) -> AsyncIterator[Event]:
        """Do what `run` does, and yield its events. Closing the iterator stops the run."""
        loop = asyncio.get_running_loop()
        queue: asyncio.Queue[Event | None] = asyncio.Queue()

        def put(event: Event | None) -> None:
            loop.call_soon_threadsafe(queue.put_nowait, event)

        with self.events.listening(put):
            running = asyncio.create_task(self.run(goal, **options))
            running.add_done_callback(lambda _: put(None))
            try:
                while event := await queue.get():
                    yield event
            finally:
                running.cancel()
                with suppress(asyncio.CancelledError):
                    await running

    async def review(
        self,
        base: str | None = None,
        *,
        revisions: str | None = None,
        staged: bool = False,
        paths: Sequence[str] = (),
        full: bool = False,
    ) -> Review:
        """Review this branch against `base`, as `gitteam review` does."""
        from gitteam.review.memory.local import ReviewFeedback
        from gitteam.review.selection import Selection
        from gitteam.review.standalone import review_checkout

        selection = Selection(base=base, revisions=revisions, staged=staged, paths=tuple(paths))
        overrides, feedback = self._review_overrides(), ReviewFeedback(full=full)
        return await review_checkout(self._here, selection, overrides, feedback=feedback)

    async def fix(
        self,
        base: str | None = None,
        *,
        branch: str | None = None,
        review: Review | None = None,
        note: str = "",
    ) -> FixResult:
        """Have a teammate mend a local branch's findings, as `gitteam review --fix` does.

        Given a `review`, it starts from those findings. `note` is what else the person asks for.
        """
        from gitteam.review.selection import Selection
        from gitteam.team.patterns.fix import BranchFix

        selection = Selection(base=base, revisions=branch)
        fix = await asyncio.to_thread(BranchFix, self._here, selection, self._review_overrides())
        review = review or await fix.review()
        await asyncio.to_thread(fix.check_edits, review)
        return await fix.mend(review, note)

    async def debate(
        self, question: str, agents: int = 3, rounds: int = 3, role: str = "general-purpose"
    ) -> Debate:
        """Have `agents` each test one hypothesis and challenge the others."""
        from gitteam.team.patterns.debate import debate

        return await debate(self._parts(self.config), question, agents, rounds, role)

    async def chat(
        self,
        topic: str,
        roles: Sequence[str],
        person: Callable[[], Awaitable[str | None]],
        rounds: int = 10,
    ) -> None:
        """Have `roles` discuss a topic. `person` speaks after each round, or ends it with None.

        What the roles say arrives as MailSent events addressed to `user`.
        """
        from gitteam.team.patterns.chat import chat

        await chat(self._parts(self.config), topic, roles, person, rounds)

    async def diagnose(self, *, run_ci: bool = True, live: bool = False) -> list[Check]:
        """Run the checks of `gitteam doctor`. With `live`, each model is called once."""
        from gitteam.github.discovery import try_forge
        from gitteam.team.user.doctor import diagnose

        forge = partial(try_forge, self.paths.repo, self.config)
        return await diagnose(self._parts(self.config), run_ci=run_ci, live=live, try_forge=forge)

    def start_task(self, task_id: str, name: str) -> Path:
        """Claim a task for a person, and return an ordinary worktree to do it in. It blocks."""
        from gitteam.team.start.preflight import start_of
        from gitteam.team.submissions.branches import start_task

        target = self._default_target()
        if self.config.land == "local":
            tip = start_of(self.paths.repo, target)
        else:
            tip = asyncio.run(self._lander(self.config, target).tip())
        return start_task(self.paths, self.board, task_id, name, tip)

    async def submit(self, branch: str | None = None) -> tuple[Task, GateOutcome]:
        """Send a branch, by default the one checked out, through the gate."""
        from gitteam.team.submissions.branches import branch_submission

        prepare = partial(branch_submission, self.paths, self.board, self._here, branch)
        return await self._deliver(prepare, self._default_target())

    async def revert(self, task_id: str) -> tuple[Task, GateOutcome]:
        """Take a landed task back out, through the gate."""
        from gitteam.team.submissions.branches import revert_submission

        landing = (await asyncio.to_thread(self.board.get, task_id)).landing
        target = self.config.target or (landing.target if landing else self._default_target())
        prepare = partial(revert_submission, self.paths.repo, self.board, task_id)
        return await self._deliver(prepare, target)

    async def plan_undo(self) -> Undo:
        """Find the last run that landed something, and work out how to take that back."""
        from gitteam.team.state.landed_runs import last_landed_run
        from gitteam.team.submissions.undo import finish_undo, plan_undo

        run = await asyncio.to_thread(last_landed_run, self.paths, self.board)
        lander = await asyncio.to_thread(self._lander, self.config, run.target)
        plan = await asyncio.to_thread(plan_undo, self.paths, self.board, run, await lander.tip())
        if not plan.commits:
            await asyncio.to_thread(finish_undo, self.paths, self.board, plan)
        return plan

    async def undo(self, plan: Undo) -> tuple[Task, GateOutcome]:
        """Send what `plan_undo` returned through the gate, as one commit."""
        from gitteam.team.submissions.undo import finish_undo, undo_submission

        task, outcome = await self._deliver(
            lambda _: undo_submission(self.paths.repo, self.board, plan), plan.run.target
        )
        if isinstance(outcome, Landed):
            await asyncio.to_thread(finish_undo, self.paths, self.board, plan)
        return task, outcome

    async def _deliver(
        self, prepare: Callable[[str], BranchSubmission], target: str
    ) -> tuple[Task, GateOutcome]:
        """Send through the gate what `prepare` makes of the target's tip."""
        from gitteam.team.start.opening import open_gate, with_settled_commands
        from gitteam.team.submissions.branches import deliver_branch

        team = await with_settled_commands(self._parts(replace(self.config, target=target)), [])
        assert team.config.detected
        for step in team.config.detected.left_out:
            self.events.emit(Notice(text=f"Not run: {step}"))
        async with open_gate(team, RunInfo(), []) as parts:
            branch = await asyncio.to_thread(prepare, await parts.lander.tip())
            return await deliver_branch(
                branch, self.paths, parts.board, parts.task_hooks, parts.delivery
            )

    def _review_overrides(self) -> Overrides:
        from gitteam.github.linked_issues import issue_finder
        from gitteam.review.settings import Overrides

        find_issues = issue_finder(self.paths.repo, self.config.remote)
        return Overrides(self._settings, self._template, self.roles.added, find_issues)

    def _default_target(self) -> str:
        target = self.config.target or self.paths.repo.default_branch()
        if not target:
            raise GitteamError("No branch is main, master or trunk.", "Name one with --target.")
        return target

    def _parts(self, config: Config) -> TeamParts:
        from gitteam.team.start.parts import TeamParts

        return TeamParts(
            paths=self.paths,
            config=config,
            board=self.board,
            mailbox=self.mailbox,
            roles=self.roles,
            events=self.events,
            lander_for=self._lander,
        )

    def _lander(self, config: Config, target: str) -> Lander:
        from gitteam.board.sharing.remote import Remote
        from gitteam.gate.landers.local import LocalLander
        from gitteam.gate.landers.push import PushLander

        if config.land == "local":
            return LocalLander(self.paths, target)
        remote = Remote(self.paths, config.remote)
        if config.land == "push":
            return PushLander(self.paths, target, remote, self.events)

        from gitteam.gate.landers.task_pull import TaskPullLander
        from gitteam.gate.landers.team_pull import TeamPullLander

        forge = self._forge(config)
        forge.check_token('land = "pr"')
        lander = TaskPullLander if config.pr_per_task else TeamPullLander
        return lander(self.paths, target, remote, self.events, self.board, forge)

    def _issue_queue(self, label: str) -> IssueQueue:
        from gitteam.team.run.issues.queue import IssueQueue

        forge = self._forge(self.config).without_waiting()
        forge.check_token("--issues")
        return IssueQueue(label, forge, self.board, self.config, self.events)

    def _forge(self, config: Config) -> GitHubForge:
        from gitteam.github.discovery import connect
        from gitteam.github.forge import GitHubForge

        return GitHubForge(connect(self.paths.repo, config.remote))


def users_checkout(here: Repo) -> Repo:
    """From a task's worktree, find the main checkout, so that a task cannot choose its config."""
    if not (here.current_branch() or "").startswith("gitteam/"):
        return here
    main = list_worktrees(here.git)[0]
    return here if main.is_bare else Repo(main.folder, here.common_dir)
