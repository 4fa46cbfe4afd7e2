"""The tools that read the board, add tasks to it and keep its notes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.board.remarks import goal_list, link_to, run_list
from gitteam.board.task import Task, TaskType
from gitteam.config import USER, Config
from gitteam.errors import GitteamError
from gitteam.review.panel import checked_lenses
from gitteam.roles.library import Roles
from gitteam.team.members.prompts import board_line, describe, shared_notes
from gitteam.team.state.roster import role_for
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_hooks import TaskHooks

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
    only_if: str | None = Field(
        None, description="A research task with a yes-or-no question. On no, this is cancelled"
    )
    unless: str | None = Field(None, description="Like only_if, but this is cancelled on yes")
    lenses: list[str] = Field([], description="More reviewers, for a change with such a risk")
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
class Caller:
    """The member who uses the tools, and the task that it works on."""

    member: str
    task: Task | None
    is_lead: bool = False
    """A lead may fill in every field. The tasks that a sub-lead adds are children of its own."""
    needs_approval: Callable[[], bool] = lambda: False
    """Whether a task that is added now has to wait for the person."""


@dataclass
class BoardTools:
    config: Config
    roles: Roles
    board: RunBoard
    task_hooks: TaskHooks
    run_started: float

    def tools(self, caller: Caller) -> list[Tool[Any]]:
        tool = partial(Tool, repeatable=True, essential=caller.is_lead)
        reading = partial(tool, concurrent=True)
        create = "Add a task. Its teammate is told its body and the person's goal, no more."
        note = "Record a decision or interface that every teammate should know."
        fields = PlanTask if caller.is_lead else TaskCreate
        return [
            reading("TaskList", "List the team's tasks.", NoArguments, partial(self._list, caller)),
            reading("TaskGet", "Show one task in full.", TaskGet, self._get),
            tool("TaskCreate", create, fields, partial(self._create, caller)),
            reading("Notes", "List the team's notes, or read one.", Notes, self._notes),
            tool("WriteNote", note, WriteNote, partial(self._write_note, caller), essential=False),
        ]

    async def _list(self, caller: Caller, _: NoArguments) -> ToolResult:
        tasks = (await self.board.tasks()).values()
        finished = [task for task in tasks if task.finished][-_FINISHED_LISTED:]
        listed = finished + [task for task in tasks if not task.finished][:_LISTED]
        lines = [board_line(task) for task in listed] or ["The board is empty."]
        if len(listed) < len(tasks):
            lines.append(f"({len(tasks) - len(listed)} more are not shown.)")
        return ToolResult("\n".join([f"You are {caller.member}.", *lines]))

    async def _get(self, call: TaskGet) -> ToolResult:
        task = await self.board.get(call.id)
        asked = task.decision.text if task.decision and task.awaits_decision else ""
        labelled = {"Summary": task.summary, "Sent back": task.feedback, "Asks": asked}
        details = [f"{label}:\n{text}" for label, text in labelled.items() if text]
        return ToolResult("\n\n".join([board_line(task), describe(task), *details]))

    async def _create(self, caller: Caller, call: TaskCreate) -> ToolResult:
        tasks = await self.board.tasks()
        added = [
            t for t in tasks.values() if t.created_by != USER and t.created >= self.run_started
        ]
        task = self._new_task(caller, PlanTask.model_validate(call.model_dump()))
        for other in added:
            same = (other.title, other.body.strip()) == (task.title.strip(), task.body.strip())
            if same and not other.finished and call.id in (None, other.id):
                return ToolResult(f"That is on the board already, as task {other.id}.")
        cap = f"Agents have added {self.config.max_tasks} tasks in this run (`max_tasks`)."
        if len(added) > self.config.max_tasks:
            raise GitteamError(cap, "Add no more; say in your summary what is left.")
        if len(added) == self.config.max_tasks:
            task = replace(task, status="parked", reason=cap)
        splits = self.roles.get(role_for(task, self.config)).mode == "lead"
        if splits and _depth(task, tasks) >= self.config.max_depth:
            raise GitteamError(
                "Leads are nested as deep as allowed.", "Give it to a teammate's role."
            )
        if why := await self.task_hooks.fire("TaskCreated", task, caller.member):
            raise GitteamError(f"A TaskCreated hook refused the task: {why}")
        run_id = self.board.run_id
        inherited = [caller.task.id] if caller.task else [goal_list(run_id), run_list(run_id)]
        (task,) = await self.board.add_tasks([task], caller.member, [*map(link_to, inherited)])
        parked = ", parked for the person" if task.reason else ""
        return ToolResult(f"Added task {task.id}{parked}.")

    def _new_task(self, caller: Caller, call: PlanTask) -> Task:
        # A new task inherits a scope that a person set, or it would be a way around that scope.
        limit = caller.task.scope if caller.task and caller.task.strict_scope else ()
        return Task(
            id=call.id or self.board.new_id(),
            title=call.title,
            body=call.body,
            after=tuple(call.after),
            acceptance=tuple(call.acceptance),
            type=call.type,
            only_if=call.only_if,
            unless=call.unless,
            lenses=checked_lenses(self.roles, call.lenses),
            role=call.role,
            scope=limit or tuple(call.scope),
            strict_scope=bool(limit),
            land_with=call.land_with,
            plan_first=call.plan_first,
            parent=caller.task.id if caller.task and caller.is_lead else None,
            created_by=caller.member,
            approved=not caller.needs_approval(),
        )

    async def _notes(self, call: Notes) -> ToolResult:
        notes = shared_notes(await self.board.notes())
        if call.name in notes:
            return ToolResult(notes[call.name])
        return ToolResult(f"Notes: {', '.join(notes) or 'none'}.", is_error=bool(call.name))

    async def _write_note(self, caller: Caller, note: WriteNote) -> ToolResult:
        if "/" in note.name:
            raise GitteamError("A note's name cannot hold `/`.", "Use letters, digits and `-`.")
        await self.board.write_note(note.name, note.text, by=caller.member)
        return ToolResult("Noted. Tasks that start from now on will see it.")


def _depth(task: Task, tasks: Mapping[str, Task]) -> int:
    parent = tasks.get(task.parent or "")
    return 1 + _depth(parent, tasks) if parent else 0
