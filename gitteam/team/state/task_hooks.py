"""Fires the hooks that concern a task."""

from gitteam.board.task import Task
from gitteam.team.state.context import Context
from gitteam.team.state.roster import role_of
from gitteam.workspace.base import Lease, Workspace


async def fire_task_hook(
    context: Context,
    event: str,
    task: Task,
    member: str,
    workspace: Workspace | None = None,
    commit: str | None = None,
) -> str | None:
    """The reason why a hook blocks, if one does. Without a workspace it gets a throwaway one."""
    name = role_of(member) or member
    role = next((role for role in context.roles.all() if role.name == name), None)
    hooks = context.hooks.for_role(role) if role else context.hooks
    if not hooks.has(event):
        return None
    payload = {
        "session_id": context.run.id,
        "task_id": task.id,
        "task_subject": task.title,
        "task_description": task.body,
        "teammate_name": member,
        "team_name": context.paths.team,
    }
    if workspace:
        return await hooks.fire(event, workspace, payload)
    lease = Lease(purpose="scratch", commit=commit or await context.lander.tip())
    scratch = await context.workspaces.open(lease)
    try:
        await scratch.prepare()
        return await hooks.fire(event, scratch, payload)
    finally:
        await scratch.close()
