"""Builds the agents and what they depend on. Runs, reviews, `ask` and `doctor` all start here."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec

from gitteam.agent.agents import Agents
from gitteam.allocator import return_large_blocks
from gitteam.board.board import Board
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.git.project_files import CheckoutFiles
from gitteam.guards.load import Guards, load_guards
from gitteam.model.budget import Budget
from gitteam.paths import TeamPaths
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.waiting import leave_out_suspended_time
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.base import Workspaces
from gitteam.workspace.pool import open_pool


@dataclass(frozen=True)
class AgentParts:
    agents: Agents
    budget: Budget
    secrets: Secrets
    guards: Guards
    workspaces: Workspaces | None


@asynccontextmanager
async def open_agents(
    paths: TeamPaths,
    config: Config,
    roles: Roles,
    events: EventLog,
    *,
    run_id: str,
    needed: Sequence[Role],
    with_workspaces: bool = True,
    board: Board | None = None,
    guards: Guards | None = None,
    instructions_from: str | None = None,
    before_request: Callable[[], Awaitable[None]] | None = None,
) -> AsyncIterator[AgentParts]:
    """Open the agents, and check that the `needed` roles have credentials. No model is called.

    Spending is counted under `run_id`. See `Agents` for the last four arguments.
    """
    leave_out_suspended_time()
    return_large_blocks()
    root = paths.repo.root
    secrets = await asyncio.to_thread(Secrets.from_config, config, root, instructions_from)
    events.set_redactor(secrets.redact)
    budget = await asyncio.to_thread(Budget, paths.ledger, run_id, config)
    guards = guards or await asyncio.to_thread(
        load_guards, CheckoutFiles(root), config, events.warn
    )
    async with AsyncExitStack() as opened:
        workspaces = None
        if with_workspaces:
            workspaces = await open_workspaces(paths, config, secrets, events)
            opened.push_async_callback(workspaces.close)
        agents = Agents(
            repo=paths.repo,
            config=config,
            roles=roles,
            budget=budget,
            events=events,
            transcripts=paths.transcripts,
            secrets=secrets,
            workspaces=workspaces,
            ci_logs=paths.ci_logs,
            board=board,
            guards=guards,
            instructions_from=instructions_from,
            before_request=before_request,
        )
        opened.push_async_callback(agents.close)
        await asyncio.to_thread(agents.check_guards, needed)
        for problem in guards.problems:
            events.warn(problem)
        await asyncio.to_thread(agents.check_credentials, needed)
        yield AgentParts(agents, budget, secrets, guards, workspaces)


async def open_workspaces(
    paths: TeamPaths, config: Config, secrets: Secrets, events: EventLog | None = None
) -> Workspaces:
    """Open the pool of workspaces: on the cluster if the config names one, else on this machine."""
    leave_out_suspended_time()
    approvals = Approvals.of(paths, config, events)
    if not config.cluster:
        return await open_pool(paths, config, secrets, approvals)
    if not find_spec("ray"):
        raise GitteamError("A cluster needs Ray.", "Install gitteam with its `ray` extra.")
    from gitteam.cluster.pool import ClusterPool

    return await ClusterPool.join(paths, config, secrets, approvals, config.cluster)
