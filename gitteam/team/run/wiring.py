"""Opens the parts that a run works with, and closes them again."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from gitteam.agent.wiring import open_agents
from gitteam.board.board import Board
from gitteam.config import LEAD, Config
from gitteam.events import EventLog
from gitteam.gate.base import Lander
from gitteam.gate.candidate import check_signing
from gitteam.gate.gate import Gate
from gitteam.hooks.runner import load_hooks
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from gitteam.review.panel import panel_roles
from gitteam.review.reviewer import AgentReviewer
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.team.run import preflight
from gitteam.team.run.board_sync import kept_in_sync
from gitteam.team.state.context import Context, Session
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.run_info import RunInfo
from gitteam.workspace.environment.detect import with_detected


@dataclass(frozen=True, kw_only=True)
class TeamParts:
    """What exists before a run does."""

    paths: TeamPaths
    config: Config
    board: Board
    mailbox: Mailbox
    roles: Roles
    events: EventLog
    lander_for: Callable[[Config, str], Lander]


@asynccontextmanager
async def open_session(parts: TeamParts, run: RunInfo, cast: list[Role]) -> AsyncIterator[Session]:
    """`cast` is who will be called, so whose credentials must be there."""
    paths, repo, events = parts.paths, parts.paths.repo, parts.events
    await asyncio.to_thread(preflight.check_git, repo)
    config = await asyncio.to_thread(with_detected, parts.config, repo.root)
    config = replace(config, budget_usd=run.budget_usd or config.budget_usd)
    events.label_with(run.id)
    pause = PauseSwitch()
    async with open_agents(
        paths,
        config,
        parts.roles,
        events,
        run_id=run.id,
        needed=cast,
        board=parts.board,
        hooks=load_hooks(repo.root),
        before_request=pause.wait,
    ) as opened:
        assert opened.workspaces
        config = replace(config, ci_parallel=config.ci_parallel * opened.workspaces.machines)
        yield Session(
            paths=paths,
            config=config,
            run=run,
            board=parts.board,
            mailbox=parts.mailbox,
            roles=parts.roles,
            hooks=opened.hooks,
            events=events,
            secrets=opened.secrets,
            budget=opened.budget,
            brake=pause,
            agents=opened.agents,
            workspaces=opened.workspaces,
        )


@asynccontextmanager
async def open_context(parts: TeamParts, run: RunInfo, cast: list[Role]) -> AsyncIterator[Context]:
    """A session with a gate. The repository does not change until every check has passed."""
    repo = parts.paths.repo
    target = await asyncio.to_thread(preflight.choose_target, repo, parts.config)
    reviewers = panel_roles(parts.roles, parts.config.lenses)
    async with open_session(parts, run, [*cast, *reviewers]) as session:
        config, workspaces = session.config, session.workspaces
        preflight.check_ci_is_known(config)
        await asyncio.to_thread(check_signing, repo)
        lander = await asyncio.to_thread(parts.lander_for, config, target)
        await asyncio.to_thread(preflight.create_target, repo, target)
        reviewer = AgentReviewer(
            repo=repo,
            config=config,
            agents=session.agents,
            roles=parts.roles,
            workspaces=workspaces,
        )
        gate = Gate(
            paths=parts.paths,
            config=config,
            workspaces=workspaces,
            reviewer=reviewer,
            lander=lander,
            events=parts.events,
            secrets=session.secrets,
        )
        try:
            async with kept_in_sync(session):
                yield Context(**vars(session), lander=lander, gate=gate)
        finally:
            await gate.close()


def needed_roles(parts: TeamParts) -> list[Role]:
    """The lead, the configured roles and every role that an open task names."""
    config, roles = parts.config, parts.roles
    cast = [roles.get(name) for name in (LEAD, config.default_role, *config.roles)]
    named = {task.role for task in parts.board.tasks().values() if not task.finished}
    return cast + [role for role in roles.all() if role.name in named and role not in cast]
