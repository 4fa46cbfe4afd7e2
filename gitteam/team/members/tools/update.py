"""The TaskUpdate tool, with which a lead changes a task."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.board.task import Task
from gitteam.config import USER, Config
from gitteam.errors import GitteamError
from gitteam.review.panel import checked_lenses
from gitteam.roles.library import Roles
from gitteam.team.lifecycle.tasks import TaskEdit
from gitteam.team.members.prompts import board_line
from gitteam.team.state.run_board import RunBoard


class TaskUpdate(BaseModel):
    id: str
    action: Literal["edit", "cancel", "send_back", "approve_plan", "reject_plan"] = Field(
        "edit", description="send_back reopens a research task whose report falls short"
    )
    reason: str = Field("", description="Why; the task's teammate reads it")
    title: str | None = None
    body: str | None = None
    acceptance: list[str] | None = None
    after: list[str] | None = None
    only_if: str | None = Field(None, description="Empty removes the condition")
    unless: str | None = None
    lenses: list[str] | None = Field(None, description="Lenses to add. None can be removed")
    scope: list[str] | None = None
    role: str | None = None


@dataclass
class UpdateTool:
    """It cannot complete or retry a task. Only the gate and the person do that."""

    config: Config
    roles: Roles
    board: RunBoard

    def tool(self, member: str) -> Tool[TaskUpdate]:
        description = "Edit or cancel a task, send a report back, or decide on a teammate's plan."
        update = partial(self._update, member)
        return Tool("TaskUpdate", description, TaskUpdate, update, essential=True)

    async def _update(self, member: str, call: TaskUpdate) -> ToolResult:
        task = await self.board.get(call.id)
        match call.action:
            case "approve_plan" | "reject_plan":
                granted = call.action == "approve_plan"
                task = await self.board.decide(task.id, ["plan"], granted, call.reason, member)
            case "send_back":
                feedback = f"The lead sent your report back. {call.reason}"
                task = await self.board.reopen_report(task, feedback, self.config, member)
            case "cancel":
                if task.created_by == USER:
                    raise GitteamError("Only the person cancels a task of theirs.", "Mail `user`.")
                (task,) = await self.board.cancel([task.id], member, call.reason)
            case "edit":
                task = await self.board.edit(task.id, self._edit(task, call), member)
        return ToolResult(board_line(task))

    def _edit(self, task: Task, call: TaskUpdate) -> TaskEdit:
        if call.scope is not None and task.strict_scope:
            raise GitteamError("The person set this task's scope; only they change it.")
        if task.created_by == USER and (call.only_if, call.unless) != (None, None):
            raise GitteamError("Only the person decides whether a task of theirs runs.")
        if call.role:
            self.roles.get(call.role)  # Raises if there is no such role.
        given = call.model_dump(exclude={"id", "action", "reason"}, exclude_none=True)
        if call.lenses is not None:
            added = checked_lenses(self.roles, call.lenses)
            given["lenses"] = [*dict.fromkeys(task.lenses + added)]
        return cast(TaskEdit, {k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})
