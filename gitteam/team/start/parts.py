"""What a team has before a run, and what it takes to land a change."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from gitteam.agent.wiring import AgentParts
from gitteam.board.board import Board
from gitteam.config import LEAD, Config
from gitteam.events import EventLog
from gitteam.gate.base import Lander
from gitteam.gate.gate import Gate
from gitteam.guards.load import Guards
from gitteam.mailbox.mailbox import Mailbox
from gitteam.paths import TeamPaths
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.team.run.issues.queue import IssueQueue
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_hooks import TaskHooks
from gitteam.team.submissions.delivery import Delivery
from gitteam.workspace.base import Workspaces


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
