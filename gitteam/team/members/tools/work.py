"""The tools that end a teammate's turn, and Setup.

They only check the call and answer it. The board changes after the turn, from the turn's outcome,
because a transcript gives that outcome again after a crash.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult, end_turn
from gitteam.board.task import Task, YesOrNo
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.gate.message import sanitize
from gitteam.git.command import DriverFailed
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.team.lifecycle.schedule import ready_tasks
from gitteam.team.members.tools.board import NoArguments
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_hooks import TaskHooks
from gitteam.workspace.base import Snapshot, Workspace

_LONGEST_SUBJECT = 100
_MAX_HOOK_REFUSALS = 5
_LONGEST_HOOK_QUOTE = 1000


class Submit(BaseModel):
    summary: str = Field(description="The commit message, or the report of a research task")
    new_message: str = Field("", description="Corrects the commit message of an earlier Submit")


class Report(Submit):
    outcome: YesOrNo | None = Field(None, description="The answer, if the task asks yes or no")


class GiveUp(BaseModel):
    reason: str


class AskHuman(BaseModel):
    question: str


class ProposePlan(BaseModel):
    plan: str


class Handoff(BaseModel):
    role: str
    summary: str


class Shutdown(BaseModel):
    agree: bool
    reason: str = ""


class HookRefused(GitteamError):
    pass


@dataclass(frozen=True)
class AcceptedWork:
    summary: str
    snapshot: Snapshot | None = None
    """None for a research task."""
    answer: str = ""


@dataclass
class WorkTools:
    """The tools of one turn."""

    roles: Roles
    board: RunBoard
    roster: Roster
    task_hooks: TaskHooks
    events: EventLog
    member: str
    role: Role
    task: Task
    workspace: Workspace
    accepted: AcceptedWork | None = field(default=None, init=False)
    hook_refusals: int = field(default=0, init=False)
    told_of_surprises: bool = field(default=False, init=False)
    commit_hook_refusal: str = field(default="", init=False)
    """What the commit hook said that refused the latest Submit."""

    def tools(self) -> list[Tool[Any]]:
        tool = partial(Tool, repeatable=True)
        ask = "Ask what only the person can decide. The task waits for the answer."
        hand_off = "Pass the task and its worktree to a role that suits it better."
        set_up = "After editing a manifest: install dependencies and refresh the lock file."
        shut_down = "Answer a request to shut down."
        submit = Report if self.task.type == "research" else Submit
        tools: list[Tool[Any]] = [
            tool("Submit", "Hand in your finished work.", submit, self._submit, essential=True),
            tool("GiveUp", "Stop on a task that cannot be done.", GiveUp, end_turn, essential=True),
            tool("AskHuman", ask, AskHuman, end_turn),
            tool("Handoff", hand_off, Handoff, self._handoff),
            tool("Setup", set_up, NoArguments, self._setup),
            tool("Shutdown", shut_down, Shutdown, self._shutdown, essential=True),
        ]
        if self.task.plan_first:
            propose = "Put your plan up for approval."
            tools.append(tool("ProposePlan", propose, ProposePlan, end_turn, essential=True))
        return tools

    def write_refusal(self) -> str | None:
        if self.task.plan_first:
            return "You are read-only until your plan is approved. Call ProposePlan."
        return None

    def with_hook_refusal(self, reason: str) -> str:
        """Add to the reason for parking the task that a commit hook stands in its way."""
        return f"{reason}\n{self.commit_hook_refusal[:_LONGEST_HOOK_QUOTE]}".strip()

    async def _submit(self, submit: Submit) -> ToolResult:
        try:
            work = await self.accept(submit)
        except HookRefused as refusal:
            self.hook_refusals += 1
            is_last = self.hook_refusals >= _MAX_HOOK_REFUSALS
            return ToolResult(str(refusal), is_error=True, ends_turn=is_last)
        except DriverFailed as failure:
            self.events.warn(f"{self.member} cannot submit. {failure}", self.task.id, self.member)
            raise
        if work.snapshot and not self.told_of_surprises:
            await self._tell_of_surprises()
        return ToolResult("Submitted.", ends_turn=True)

    async def _tell_of_surprises(self) -> None:
        """Refuse the work, once in a turn, if the teammate may not expect what would land."""
        if surprises := await self.workspace.new_surprises():
            self.accepted, self.told_of_surprises = None, True
            problem = "\n".join(["Not submitted yet.", *surprises])
            raise GitteamError(problem, "If all is as you meant it, just call Submit again.")

    async def accept(self, submit: Submit) -> AcceptedWork:
        """Run the hooks and commit the work, or raise an error that says why it is refused."""
        self.accepted = self.accepted or await self._checked(submit)
        return self.accepted

    async def _checked(self, submit: Submit) -> AcceptedWork:
        summary = submit.summary
        if self.task.type == "research":
            if not summary.strip():
                raise GitteamError("The summary is your report, and it is empty.")
            if not (isinstance(submit, Report) and submit.outcome):
                await self._check_no_outcome_is_needed()
            await self._run_task_hooks()
            return AcceptedWork(summary)
        if refusal := self.write_refusal():
            raise GitteamError(refusal)
        await self._run_task_hooks()
        message = await self._message_after_hooks(submit)
        snapshot = await self.workspace.snapshot(message)
        if snapshot.problems:
            raise GitteamError("Not submitted:\n" + "\n".join(snapshot.problems))
        if not (snapshot.changed or self.task.pull):  # A comment may need only a reply.
            problem = "\n".join(["No file has changed.", *await self.workspace.new_surprises()])
            raise GitteamError(problem, "Do the work, or call GiveUp and say why not.")
        is_reply = self.task.summary and summary.strip() != message
        return AcceptedWork(message, snapshot, summary.strip() if is_reply else "")

    async def _message_after_hooks(self, submit: Submit) -> str:
        """Run the commit hooks, and return the commit message.

        A later summary tends to describe only the last fix, so the first one stays the message.
        """
        new = submit.new_message.strip()
        standing = "" if new else self.task.summary
        draft = standing or commit_message(self.task, new or submit.summary)
        hooks, message = await self.workspace.run_commit_hooks(sanitize(draft))
        self.commit_hook_refusal = "" if hooks.ok else hooks.output
        if not hooks.ok:
            raise GitteamError(f"Not submitted. {hooks.output}")
        return standing or message  # A hook that adds to the message has done so already.

    async def _check_no_outcome_is_needed(self) -> None:
        tasks = (await self.board.tasks()).values()
        if any(self.task.id in task.conditions and not task.finished for task in tasks):
            raise GitteamError(
                "Not submitted. Your answer decides whether other tasks run.",
                'Call Submit again with `outcome` "yes" or "no", or GiveUp if you cannot tell.',
            )

    async def _run_task_hooks(self) -> None:
        events = ["TaskCompleted"]
        has_idle_hook = self.task_hooks.has("TeammateIdle", self.member)
        if has_idle_hook and not any(ready_tasks(await self.board.tasks())):
            events.append("TeammateIdle")
        for event in events:
            if why := await self.task_hooks.fire(event, self.task, self.member, self.workspace):
                raise HookRefused(f"Not submitted. A {event} hook says: {why}")

    async def _handoff(self, handoff: Handoff) -> ToolResult:
        names = [role.name for role in self.roles.all() if role.mode == "teammate"]
        if handoff.role not in names or handoff.role == self.role.name:
            raise GitteamError(f"Hand it to another of these roles: {', '.join(names)}.")
        return ToolResult("Handed off.", ends_turn=True)

    async def _setup(self, _: NoArguments) -> ToolResult:
        if refusal := self.write_refusal():
            raise GitteamError(refusal)
        result = await self.workspace.prepare(refresh=True)
        return ToolResult(result.output or "Set-up is done.", is_error=not result.ok)

    async def _shutdown(self, answer: Shutdown) -> ToolResult:
        if self.member not in self.roster.asked_to_shut_down:
            raise GitteamError("Nobody has asked you to shut down.", "Carry on with your task.")
        if answer.agree:
            return ToolResult("Your work is kept.", ends_turn=True)
        self.roster.decline_to_shut_down(self.member)
        self.events.warn(
            f"{self.member} declines to shut down: {answer.reason} Asking again stops it.",
            self.task.id,
            self.member,
        )
        return ToolResult("The person has been told. Carry on.")


def commit_message(task: Task, summary: str) -> str:
    """Use the summary as the message, under the task's title if it has no short first line."""
    summary = summary.strip()
    if 0 < len(summary.partition("\n")[0]) <= _LONGEST_SUBJECT:
        return summary
    return f"{task.title}\n\n{summary}".strip()
