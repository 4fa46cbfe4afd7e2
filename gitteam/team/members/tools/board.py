"""The tools that read the board, add tasks to it and keep its notes."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.board.task import Task, TaskType
from gitteam.config import USER
from gitteam.errors import GitteamError
from gitteam.team.members.prompts import board_line, describe, shared_notes
from gitteam.team.state.context import Context
from gitteam.team.state.task_hooks import fire_task_hook

_FINISHED_LISTED = 20
_LISTED = 200


class NoArguments(BaseModel):
    pass


class TaskGet(BaseModel):
    id: str


class TaskCreate(BaseModel):
    title: str
    body: str
    id: str | None = None
    after: list[str] = []


class PlanTask(TaskCreate):
    id: str | None = Field(None, description="A short name, for other tasks to refer to")
    after: list[str] = Field([], description="Ids of tasks that must land first")
    acceptance: list[str] = Field([], description="What the reviewer will check")
    type: TaskType = Field("change", description="Research ends in a report for its dependants")
    role: str | None = None
    scope: list[str] = Field([], description="The files or globs that it is expected to write")
    land_with: str | None = Field(
        None, description="A task of failing tests that this one starts from and lands with"
    )
    plan_first: bool = Field(
        False, description="For risky work: read-only until a plan is approved"
    )


class Notes(BaseModel):
    name: str | None = None


class WriteNote(BaseModel):
    name: str
    text: str


@dataclass(frozen=True)
class BoardTools:
    context: Context
    member: str
    task: Task | None = None
    """The task that the member is working on."""
    plans: bool = False
    """A lead fills in every field, and the tasks of one that has a task are its children."""
    approved: Callable[[], bool] = lambda: True

    def tools(self) -> list[Tool[Any]]:
        reads: dict[str, Any] = {"concurrent": True, "repeatable": True, "essential": self.plans}
        return [
            Tool("TaskList", "List the team's tasks.", NoArguments, self._list, **reads),
            Tool("TaskGet", "Show one task in full.", TaskGet, self._get, **reads),
            Tool(
                "TaskCreate",
                "Add a task. Its body is all that its teammate will be told.",
                PlanTask if self.plans else TaskCreate,
                self._create,
                repeatable=True,
                essential=self.plans,
            ),
            Tool("Notes", "List the team's notes, or read one.", Notes, self._notes, **reads),
            Tool(
                "WriteNote",
                "Record a decision or interface that every teammate should know.",
                WriteNote,
                self._write_note,
                repeatable=True,
            ),
        ]

    async def _list(self, _: NoArguments) -> ToolResult:
        tasks = (await self.context.tasks()).values()
        finished = [task for task in tasks if task.finished][-_FINISHED_LISTED:]
        listed = finished + [task for task in tasks if not task.finished][:_LISTED]
        lines = [board_line(task) for task in listed] or ["The board is empty."]
        if len(listed) < len(tasks):
            lines.append(f"({len(tasks) - len(listed)} more are not shown.)")
        return ToolResult("\n".join([f"You are {self.member}.", *lines]))

    async def _get(self, wanted: TaskGet) -> ToolResult:
        task = await self.context.task(wanted.id)
        asked = task.decision.text if task.decision and task.awaits_decision else ""
        labelled = {"Summary": task.summary, "Sent back": task.feedback, "Asks": asked}
        details = [f"{label}:\n{text}" for label, text in labelled.items() if text]
        return ToolResult("\n\n".join([board_line(task), describe(task), *details]))

    async def _create(self, wanted: TaskCreate) -> ToolResult:
        context = self.context
        tasks = await context.tasks()
        made = [
            t for t in tasks.values() if t.created_by != USER and t.created >= context.run.started
        ]
        task = self._task(PlanTask.model_validate(wanted.model_dump()))
        for twin in made:
            same = (twin.title, twin.body.strip()) == (task.title.strip(), task.body.strip())
            if same and not twin.finished and wanted.id in (None, twin.id):
                return ToolResult(f"That is on the board already, as task {twin.id}.")
        cap = f"Agents have added {context.config.max_tasks} tasks in this run (`max_tasks`)."
        if len(made) > context.config.max_tasks:
            raise GitteamError(cap, "Add no more; say in your summary what is left.")
        if len(made) == context.config.max_tasks:
            task = replace(task, status="parked", reason=cap)
        if context.role(task).mode == "lead" and _depth(task, tasks) >= context.config.max_depth:
            raise GitteamError(
                "Leads are nested as deep as allowed.", "Give it to a teammate's role."
            )
        if objection := await fire_task_hook(context, "TaskCreated", task, self.member):
            raise GitteamError(f"A TaskCreated hook refused the task: {objection}")
        (task,) = await asyncio.to_thread(context.board.add, task, by=self.member)
        context.changed.set()
        return ToolResult(f"Added task {task.id}{task.reason and ', parked for the person'}.")

    def _task(self, wanted: PlanTask) -> Task:
        # Work cannot leave a person's scope by way of a new task.
        bound = self.task.scope if self.task and self.task.strict_scope else ()
        return Task(
            id=wanted.id or self.context.board.new_id(),
            title=wanted.title,
            body=wanted.body,
            after=tuple(wanted.after),
            acceptance=tuple(wanted.acceptance),
            type=wanted.type,
            role=wanted.role,
            scope=bound or tuple(wanted.scope),
            strict_scope=bool(bound),
            land_with=wanted.land_with,
            plan_first=wanted.plan_first,
            parent=self.task.id if self.task and self.plans else None,
            created_by=self.member,
            approved=self.approved(),
        )

    async def _notes(self, wanted: Notes) -> ToolResult:
        notes = shared_notes(await asyncio.to_thread(self.context.board.notes))
        if wanted.name in notes:
            return ToolResult(notes[wanted.name])
        return ToolResult(f"Notes: {', '.join(notes) or 'none'}.", is_error=bool(wanted.name))

    async def _write_note(self, note: WriteNote) -> ToolResult:
        if "/" in note.name:
            raise GitteamError("A note's name cannot hold `/`.", "Use letters, digits and `-`.")
        await asyncio.to_thread(self.context.board.write_note, note.name, note.text, by=self.member)
        return ToolResult("Noted. Tasks that start from now on will see it.")


def _depth(task: Task, tasks: Mapping[str, Task]) -> int:
    parent = tasks.get(task.parent or "")
    return 1 + _depth(parent, tasks) if parent else 0
