"""Builds the parts of a run, and hands each one the others that it uses."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from gitteam.agent.outside.presets import check_teammates
from gitteam.agent.wiring import AgentParts, open_agents
from gitteam.board.board import Board
from gitteam.config import LEAD, Config
from gitteam.events import EventLog
from gitteam.gate.base import Lander
from gitteam.gate.candidate import check_can_commit
from gitteam.gate.ci import WorkspaceRunner, ci_command
from gitteam.gate.gate import Gate
from gitteam.guards.load import Guards
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from gitteam.review.panel import panel_roles
from gitteam.review.reviewer import AgentReviewer
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.team.members.lead import Lead
from gitteam.team.members.leading.background import Background
from gitteam.team.members.leading.debate_tool import DebateTool
from gitteam.team.members.leading.goal_tools import GoalTools
from gitteam.team.members.leading.staff_tools import StaffTools
from gitteam.team.members.overlaps import Overlaps
from gitteam.team.members.parking import Parking
from gitteam.team.members.prompts import lead_briefing
from gitteam.team.members.teammate import Teammates
from gitteam.team.members.tools.board import BoardTools
from gitteam.team.members.tools.mail import MailTool
from gitteam.team.members.tools.update import UpdateTool
from gitteam.team.members.tools.work import WorkTools
from gitteam.team.run.approval import Approval
from gitteam.team.run.control import Control
from gitteam.team.run.dispatch import Dispatcher
from gitteam.team.run.following.wiring import build_polling
from gitteam.team.run.gate_jobs import GateJobs
from gitteam.team.run.goal_check import GoalCheck
from gitteam.team.run.issues.polling import IssuePolling
from gitteam.team.run.issues.queue import IssueQueue
from gitteam.team.run.issues.reports import IssueReports
from gitteam.team.run.jobs import Jobs
from gitteam.team.run.loop import RunLoop, RunOptions
from gitteam.team.run.polling import Polling
from gitteam.team.run.progress import ProgressReporter
from gitteam.team.run.watch import kept_in_sync
from gitteam.team.start import preflight
from gitteam.team.start.commands import settle_commands
from gitteam.team.start.hosts import remember_users_command
from gitteam.team.state.mail_remarks import MailRemarks
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo
from gitteam.team.state.task_hooks import TaskHooks
from gitteam.team.state.task_workspaces import TaskWorkspaces
from gitteam.team.submissions.delivery import Delivery
from gitteam.workspace.base import Workspaces
from gitteam.workspace.environment.detect.choice import with_detected


@dataclass(frozen=True, kw_only=True)
class TeamParts:
    """What a team has before a run starts."""

    paths: TeamPaths
    config: Config
    board: Board
    mailbox: Mailbox
    roles: Roles
    events: EventLog
    lander_for: Callable[[Config, str], Lander]
    issues: IssueQueue | None = None
    guards: Guards | None = None
    instructions_from: str | None = None
    """These two replace the checkout's guards and instructions, if it is itself under review."""


@dataclass(frozen=True, kw_only=True)
class GateParts:
    """What it takes to land a change. Only functions that build other parts receive this."""

    config: Config
    """With the commands that were detected."""
    agent_parts: AgentParts
    pool: Workspaces
    board: RunBoard
    lander: Lander
    gate: Gate
    delivery: Delivery
    task_hooks: TaskHooks
    pause: PauseSwitch
    wake: asyncio.Event


def configured_roles(team: TeamParts) -> list[Role]:
    return [team.roles.get(name) for name in (LEAD, team.config.default_role, *team.config.roles)]


def needed_roles(team: TeamParts) -> list[Role]:
    """List the lead, the configured roles and every role that an open task names. It blocks."""
    roles, needed = team.roles, configured_roles(team)
    named = {task.role for task in team.board.tasks().values() if not task.finished}
    return needed + [role for role in roles.all() if role.name in named and role not in needed]


async def check_agents(team: TeamParts, needed: Sequence[Role]) -> None:
    """Raise if these roles or the reviewers lack credentials, or cannot be held to a guard."""
    _check_teammates(team, needed)
    async with open_agents(
        team.paths,
        team.config,
        team.roles,
        EventLog(),
        run_id="check",
        needed=[*needed, *panel_roles(team.roles, team.config.lenses)],
        with_workspaces=False,
        guards=team.guards,
    ):
        pass


def _check_teammates(team: TeamParts, needed: Sequence[Role]) -> None:
    check_teammates((role for role in needed if role.name != LEAD), team.config)


async def _check_before_trial(team: TeamParts, needed: Sequence[Role]) -> None:
    """Make the quick checks of `open_gate` early, because trying commands can take minutes."""
    repo = team.paths.repo
    await check_agents(team, needed)
    await asyncio.to_thread(check_can_commit, repo)
    target = await asyncio.to_thread(preflight.choose_target, repo, team.config)
    await asyncio.to_thread(team.lander_for, team.config, target)


async def with_settled_commands(
    team: TeamParts, needed: Sequence[Role], run: RunInfo | None = None
) -> TeamParts:
    """Try the detected commands on the target, and return the team with those that were chosen."""
    config = await settle_commands(
        team.paths,
        team.config,
        team.events,
        partial(preflight.tip_of_target, team.paths.repo, team.config),
        run=run,
        before_trial=partial(_check_before_trial, team, needed),
    )
    return replace(team, config=config)


@asynccontextmanager
async def open_team_agents(
    team: TeamParts, run: RunInfo, needed: Sequence[Role], pause: PauseSwitch
) -> AsyncIterator[tuple[Config, AgentParts, Workspaces]]:
    """Open the agents of a run, debate or chat. The config has the detected commands filled in."""
    await asyncio.to_thread(preflight.check_git, team.paths.repo)
    config = await asyncio.to_thread(with_detected, team.config, team.paths)
    config = replace(config, budget_usd=run.budget_usd or config.budget_usd)
    team.events.set_run(run.id)
    async with open_agents(
        team.paths,
        config,
        team.roles,
        team.events,
        run_id=run.id,
        needed=needed,
        board=team.board,
        guards=team.guards,
        instructions_from=team.instructions_from,
        before_request=pause.wait,
    ) as opened:
        assert opened.workspaces
        config = replace(config, ci_parallel=config.ci_parallel * opened.workspaces.machines)
        yield config, opened, opened.workspaces


@asynccontextmanager
async def open_gate(
    team: TeamParts, run: RunInfo, needed: Sequence[Role]
) -> AsyncIterator[GateParts]:
    """Open the agents and the gate. The repository does not change until every check has passed."""
    paths, repo, roles, events = team.paths, team.paths.repo, team.roles, team.events
    target = await asyncio.to_thread(preflight.choose_target, repo, team.config)
    _check_teammates(team, needed)
    needed = [*needed, *panel_roles(roles, team.config.lenses)]
    pause, wake = PauseSwitch(), asyncio.Event()
    async with open_team_agents(team, run, needed, pause) as (config, opened, pool):
        ci_command(config)  # Raises if there is none.
        await asyncio.to_thread(check_can_commit, repo)
        for warning in await asyncio.to_thread(preflight.check_drivers, repo, target):
            events.warn(warning)
        lander = await asyncio.to_thread(team.lander_for, config, target)
        await asyncio.to_thread(preflight.create_target, repo, target)
        await asyncio.to_thread(remember_users_command, paths, config)
        reviewer = AgentReviewer(
            repo=repo,
            config=config,
            agents=opened.agents,
            roles=roles,
            workspaces=pool,
            is_hidden=opened.guards.policy.is_hidden,
            rules_from=team.instructions_from,
        )
        gate = Gate(
            paths=paths,
            config=config,
            ci_runner=WorkspaceRunner(config, pool),
            reviewer=reviewer,
            lander=lander,
            events=events,
            secrets=opened.secrets,
        )
        board = RunBoard(team.board, wake, run.id)
        try:
            async with kept_in_sync(team.board, events):
                yield GateParts(
                    config=config,
                    agent_parts=opened,
                    pool=pool,
                    board=board,
                    lander=lander,
                    gate=gate,
                    delivery=Delivery(repo, config, roles, board, gate, lander, events),
                    task_hooks=TaskHooks(opened.guards, roles, pool, lander, run.id, paths.team),
                    pause=pause,
                    wake=wake,
                )
        finally:
            await gate.close()


def _pollings(
    team: TeamParts,
    parts: GateParts,
    options: RunOptions,
    gate_jobs: GateJobs,
    workspaces: TaskWorkspaces,
) -> list[Polling]:
    secrets = parts.agent_parts.secrets
    pulls = build_polling(gate_jobs, workspaces, secrets)
    pollings: list[Polling] = [pulls] if pulls else []
    if queue := team.issues:
        reports = IssueReports(queue.forge, queue.record, secrets, parts.config.land == "local")
        pollings.append(IssuePolling(queue, reports, options.stay, jobs=gate_jobs.jobs))
    return pollings


def build_loop(
    team: TeamParts, parts: GateParts, run: RunInfo, options: RunOptions, teammate_briefing: str
) -> RunLoop:
    paths, roles, mailbox, events = team.paths, team.roles, team.mailbox, team.events
    config, board, pause, wake = parts.config, parts.board, parts.pause, parts.wake
    agents, budget = parts.agent_parts.agents, parts.agent_parts.budget

    roster = Roster(config.teammates)
    mail = MailRouter(mailbox, board, roster, wake, MailRemarks(board, parts.agent_parts.secrets))
    workspaces = TaskWorkspaces(paths, board, parts.pool, parts.lander, events)
    parking = Parking(board, mail, budget)
    overlaps = Overlaps(board, mail)
    board_tools = BoardTools(config, roles, board, parts.task_hooks, run.started)
    mail_tool = MailTool(config, board, mail)
    asks_later = bool(team.issues) and options.stay
    approval = Approval(board, mail, events, run.started, options.approve, asks_later)
    debate = DebateTool(run, roles, agents, budget, roster, workspaces, events, approval.is_given)
    lead = Lead(
        role=roles.get(LEAD),
        briefing=lead_briefing(config, roles, parts.lander.target),
        paths=paths,
        run=run,
        agents=agents,
        board=board,
        mail=mail,
        workspaces=workspaces,
        parking=parking,
        board_tools=board_tools,
        mail_tool=mail_tool,
        update_tool=UpdateTool(config, roles, board),
        events=events,
        own_tools=[
            *GoalTools(paths, run, board, events, options.attended).tools(),
            *StaffTools(config, roles, mail, roster, events).tools(),
            debate.tool(),
        ],
        background=Background(team.board, run.id),
        guards=parts.agent_parts.guards,
        attended=options.attended,
        person_approves=not options.approve,
    )
    teammates = Teammates(
        briefing=teammate_briefing,
        run_id=run.id,
        config=config,
        roles=roles,
        agents=agents,
        board=board,
        mail=mail,
        roster=roster,
        workspaces=workspaces,
        overlaps=overlaps,
        parking=parking,
        board_tools=board_tools,
        mail_tool=mail_tool,
        work_tools=partial(WorkTools, roles, board, roster, parts.task_hooks, events),
        events=events,
        attended=options.attended,
    )
    jobs = Jobs(parking, events, wake)
    gate_jobs = GateJobs(config, board, mail, parts.delivery, parking, jobs, pause, wake)
    dispatcher = Dispatcher(
        config=config,
        roles=roles,
        budget=budget,
        board=board,
        mail=mail,
        roster=roster,
        workspaces=workspaces,
        overlaps=overlaps,
        parking=parking,
        lead=lead,
        teammates=teammates,
        jobs=jobs,
        gate_jobs=gate_jobs,
    )
    control = Control(
        paths=paths,
        config=config,
        run=run,
        budget=budget,
        board=board,
        mailbox=mailbox,
        mail=mail,
        roster=roster,
        parking=parking,
        jobs=jobs,
        approval=approval,
        pause=pause,
        events=events,
    )
    return RunLoop(
        options=options,
        run=run,
        budget=budget,
        board=board,
        mailbox=mailbox,
        mail=mail,
        roster=roster,
        workspaces=workspaces,
        delivery=parts.delivery,
        parking=parking,
        lead=lead,
        jobs=jobs,
        gate_jobs=gate_jobs,
        pollings=_pollings(team, parts, options, gate_jobs, workspaces),
        dispatcher=dispatcher,
        approval=approval,
        control=control,
        goal_check=GoalCheck(paths, run, budget, lead, jobs),
        progress=ProgressReporter(mail, roster, pause, budget.provider_limits, events),
        pause=pause,
        wake=wake,
    )
