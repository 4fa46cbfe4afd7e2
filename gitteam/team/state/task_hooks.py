"""Runs the project's TaskCreated, TaskCompleted and TeammateIdle hooks."""

from contextlib import AsyncExitStack
from dataclasses import dataclass

from gitteam.board.task import Task
from gitteam.gate.base import Lander
from gitteam.guards.hooks.runner import Hooks
from gitteam.guards.load import Guards
from gitteam.roles.library import Roles
from gitteam.team.lifecycle.schedule import role_of
from gitteam.workspace.base import Lease, Workspace, Workspaces


@dataclass
class TaskHooks:
    guards: Guards
    roles: Roles
    workspaces: Workspaces
    lander: Lander
    run_id: str
    team: str

    def has(self, event: str, member: str) -> bool:
        return bool(self._hooks_of(member).matching(event))

    async def fire(
        self, event: str, task: Task, member: str, where: Workspace | str | None = None
    ) -> str | None:
        """Run the event's hooks, and return the reason if one of them blocks.

        They run in the workspace `where`, or in a throwaway checkout of the commit `where`,
        which is the target's tip by default.
        """
        if not self.has(event, member):
            return None
        payload = {
            "session_id": self.run_id,
            "task_id": task.id,
            "task_subject": task.title,
            "task_description": task.body,
            "teammate_name": member,
            "team_name": self.team,
        }
        async with AsyncExitStack() as opened:
            if where is None or isinstance(where, str):
                lease = Lease(purpose="scratch", commit=where or await self.lander.tip())
                where = await self.workspaces.open(lease)
                opened.push_async_callback(where.close)
                await where.prepare()
            hooks = self._hooks_of(member)
            return (await hooks.run(hooks.matching(event), where, payload)).refusal

    def _hooks_of(self, member: str) -> Hooks:
        name = role_of(member) or member
        role = next((role for role in self.roles.all() if role.name == name), None)
        return (self.guards.for_role(role) if role else self.guards).hooks
