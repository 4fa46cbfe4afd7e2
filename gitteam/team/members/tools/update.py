"""TaskUpdate, the lead's hand on tasks that exist."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.errors import GitteamError
from gitteam.team.members.prompts import board_line
from gitteam.team.state.context import Context
from gitteam.team.user.steering import record_decision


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
    scope: list[str] | None = None
    role: str | None = None


@dataclass(frozen=True)
class Updater:
    """There is no way here to complete or retry a task: those are for the gate and the person."""

    context: Context
    member: str

    def tool(self) -> Tool[TaskUpdate]:
        description = "Edit or cancel a task, send a report back, or decide on a teammate's plan."
        return Tool("TaskUpdate", description, TaskUpdate, self._update, essential=True)

    async def _update(self, update: TaskUpdate) -> ToolResult:
        context = self.context
        task = await context.task(update.id)
        if update.action in ("approve_plan", "reject_plan"):
            granted = update.action == "approve_plan"
            task = await asyncio.to_thread(
                record_decision,
                context.board,
                task.id,
                ("plan",),
                granted,
                update.reason,
                by=self.member,
            )
            context.changed.set()
        elif update.action == "send_back":
            task = await self._send_back(task, update.reason)
        elif update.action == "cancel":
            if task.created_by == USER:
                raise GitteamError("Only the person cancels a task of theirs.", "Mail `user`.")
            task = await context.apply(task, "cancel", by=self.member, reason=update.reason)
        else:
            task = await context.apply(task, "edit", by=self.member, **self._edits(task, update))
        return ToolResult(board_line(task))

    async def _send_back(self, task: Task, reason: str) -> Task:
        if task.rounds >= self.context.config.max_rounds:
            raise GitteamError(f"Task {task.id} has used its rounds.", "Work with its report.")
        feedback = f"The lead sent your report back. {reason}"
        return await self.context.apply(task, "reopen", by=self.member, feedback=feedback)

    def _edits(self, task: Task, update: TaskUpdate) -> dict[str, Any]:
        given = update.model_dump(exclude={"id", "action", "reason"}, exclude_none=True)
        if "scope" in given and task.strict_scope:
            raise GitteamError("The person set this task's scope; only they change it.")
        if update.role:
            self.context.roles.get(update.role)
        return {name: tuple(v) if isinstance(v, list) else v for name, v in given.items()}
