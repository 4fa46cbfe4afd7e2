"""Checks that a team can work, and opens its agents and its gate."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from gitteam.agent.outside.presets import check_teammates
from gitteam.agent.wiring import AgentParts, open_agents
from gitteam.config import LEAD, Config
from gitteam.events import EventLog
from gitteam.gate.candidate import check_can_commit
from gitteam.gate.ci import WorkspaceRunner, ci_command
from gitteam.gate.gate import Gate
from gitteam.review.change.commands import ReviewCommands
from gitteam.review.judges import judges
from gitteam.review.reviewer import AgentReviewer
from gitteam.roles.role import Role
from gitteam.team.run.watch import kept_in_sync
from gitteam.team.start import preflight
from gitteam.team.start.commands import settle_commands
from gitteam.team.start.hosts import remember_users_command
from gitteam.team.start.parts import GateParts, TeamParts
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo
from gitteam.team.state.task_hooks import TaskHooks
from gitteam.team.submissions.delivery import Delivery
from gitteam.workspace.base import Workspaces
from gitteam.workspace.cleanup import wipe_abandoned_reviews
from gitteam.workspace.environment.detect.choice import with_detected


async def check_agents(team: TeamParts, needed: Sequence[Role]) -> None:
    """Raise if these roles or the reviewers lack credentials, or cannot be held to a guard."""
    _check_teammates(team, needed)
    async with open_agents(
        team.paths,
        team.config,
        team.roles,
        EventLog(),
        run_id="check",
        needed=[*needed, *judges(team.roles, team.config)],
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
    needed = [*needed, *judges(roles, team.config)]
    pause, wake = PauseSwitch(), asyncio.Event()
    async with open_team_agents(team, run, needed, pause) as (config, opened, pool):
        ci_command(config)  # Raises if there is none.
        await asyncio.to_thread(check_can_commit, repo)
        for warning in await asyncio.to_thread(preflight.check_drivers, repo, target):
            events.warn(warning)
        lander = await asyncio.to_thread(team.lander_for, config, target)
        await asyncio.to_thread(preflight.create_target, repo, target)
        await asyncio.to_thread(remember_users_command, paths, config)
        await asyncio.to_thread(wipe_abandoned_reviews, paths)
        commands = ReviewCommands(
            repo=repo,
            config=config,
            workspaces=pool,
            secrets=opened.secrets,
            policy=opened.guards.policy,
            logs=paths.transcripts,
        )
        reviewer = AgentReviewer(
            repo=repo,
            config=config,
            agents=opened.agents,
            roles=roles,
            commands=commands,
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
            workspaces=pool,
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
