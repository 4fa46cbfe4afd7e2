"""What every part of a run works with."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from gitteam.agent.agents import Agents
from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.board.transitions import Action
from gitteam.config import Config
from gitteam.events import EventLog, Notice
from gitteam.gate.base import Lander
from gitteam.gate.gate import Gate
from gitteam.hooks.runner import Hooks
from gitteam.mailbox.mailbox import Mailbox
from gitteam.model.budget import Budget
from gitteam.paths import TeamPaths
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.secrets import Secrets
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import role_of
from gitteam.team.state.run_info import RunInfo
from gitteam.workspace.base import Workspaces

LIVE = ("in_progress", "in_review")


@dataclass(kw_only=True)
class Session:
    """Agents with a board, mail and workspaces. A debate needs no more."""

    paths: TeamPaths
    config: Config
    run: RunInfo
    board: Board
    mailbox: Mailbox
    roles: Roles
    hooks: Hooks
    events: EventLog
    secrets: Secrets
    budget: Budget
    brake: PauseSwitch
    agents: Agents
    workspaces: Workspaces
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set whenever the run should look at the board and the mail again."""

    async def tasks(self) -> dict[str, Task]:
        return await asyncio.to_thread(self.board.tasks)

    async def task(self, task_id: str) -> Task:
        return await asyncio.to_thread(self.board.get, task_id)

    async def apply(
        self, task: Task, action: Action, *, by: str | None = None, **changes: Any
    ) -> Task:
        """Change a task, unless it has been claimed again since it was read."""
        author = by or task.owner or "gitteam"
        changed = await asyncio.to_thread(
            self.board.apply, task.id, action, by=author, attempt=task.attempt, **changes
        )
        self.changed.set()
        return changed

    def is_ours(self, task: Task) -> bool:
        """Whether a run in this clone holds the claim. A person's claim is left alone."""
        return (
            task.status in LIVE and task.claimed_by == "run" and task.clone == self.board.clone_id
        )

    def role_name(self, task: Task) -> str:
        return task.role or role_of(task.assignee or "") or self.config.default_role

    def role(self, task: Task) -> Role:
        return self.roles.get(self.role_name(task))

    def notice(self, text: str, task_id: str | None = None, member: str | None = None) -> None:
        self.events.emit(Notice(text=text, level="warning", task_id=task_id, member=member))


@dataclass(kw_only=True)
class Context(Session):
    """A session whose changes can land."""

    lander: Lander
    gate: Gate
