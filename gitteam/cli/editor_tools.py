"""The tools that `gitteam mcp` serves to the agent in a user's editor."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.brief import remark_notes
from gitteam.agent.outside import mcp_server
from gitteam.agent.tools.schema import definition
from gitteam.api import Team
from gitteam.board.remarks import NOTES_LIST
from gitteam.errors import GitteamError, Refused
from gitteam.gate.base import Landed
from gitteam.review.output.text import to_json
from gitteam.team.lifecycle.claims import force_release
from gitteam.team.members.prompts import board_line, describe, shared_notes
from gitteam.team.members.tools.board import NoArguments, TaskCreate, TaskGet, WriteNote
from gitteam.ui.team_status import StatusReader
from gitteam.ui.user_commands import UserCommands

INSTRUCTIONS = (
    "You are `{member}` on a gitteam team, which shares one task board. To do a task: "
    "TaskStart, edit in the worktree that it names, then Submit. Mail is not pushed to you, so "
    "check Inbox between steps."
)


class Mail(BaseModel):
    to: str = Field(description="A member: lead, user, or a teammate such as coder-1")
    message: str
    task_id: str | None = Field(None, description="The recipient's task that this is about")


class Answer(BaseModel):
    id: str = Field(description="The task that asked, or lead")
    text: str = Field(description="The person's own answer. Ask them; never make one up")


class SubmitArguments(BaseModel):
    id: str | None = Field(None, description="A task that you started")
    branch: str | None = Field(None, description="Or a branch; by default the one checked out")


class ReviewArguments(BaseModel):
    base: str | None = Field(None, description="By default, the main branch")


@dataclass(frozen=True)
class EditorTools:
    team: Team
    member: str

    async def serve(self) -> None:
        definitions = [definition(tool) for tool in self._tools()]
        instructions = INSTRUCTIONS.format(member=self.member)
        await mcp_server.serve(mcp_server.tool_server(definitions, self._call, instructions))

    def _tools(self) -> list[Tool[Any]]:
        submit = "Send work through CI and review, and land it."
        review = "Review the checked-out branch. Nothing lands."
        return [
            _blocking_tool("TaskList", "List the team's tasks.", NoArguments, self._list),
            _blocking_tool("TaskGet", "Show one task in full.", TaskGet, self._get),
            _blocking_tool("TaskCreate", "Add a task for the team.", TaskCreate, self._create),
            _blocking_tool("TaskStart", "Claim a task and get its worktree.", TaskGet, self._start),
            _blocking_tool("TaskRelease", "Give a task of yours back.", TaskGet, self._release),
            _blocking_tool("SendMessage", "Mail a member of the team.", Mail, self._send),
            _blocking_tool("Answer", "Answer a question for the person.", Answer, self._answer),
            _blocking_tool("Inbox", "Read your unread mail.", NoArguments, self._inbox),
            _blocking_tool("Notes", "Read the team's notes.", NoArguments, self._notes),
            _blocking_tool("WriteNote", "Record a decision for all.", WriteNote, self._write_note),
            Tool("Submit", submit, SubmitArguments, self._submit),
            Tool("Review", review, ReviewArguments, self._review),
        ]

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        tools = {tool.name: tool for tool in self._tools()}
        if name not in tools:
            return ToolResult(f"There is no tool `{name}`. Use: {', '.join(tools)}.", is_error=True)
        try:
            return await tools[name].run(tools[name].arguments.model_validate(arguments))
        except (GitteamError, ValidationError) as error:
            return ToolResult(str(error), is_error=True)

    def _list(self, _: NoArguments) -> str:
        status, _events = StatusReader(self.team.paths).read()
        lines = [board_line(task) for task in status.tasks.values()] or ["The board is empty."]
        questions = (item for item in status.action_items.values() if item.kind == "question")
        return "\n".join([*lines, *(f"{item.title} the person: {item.text}" for item in questions)])

    def _get(self, args: TaskGet) -> str:
        task = self.team.board.get(args.id)
        remarks = self.team.board.remarks(task.id, NOTES_LIST)
        said = (note.text for note in remark_notes(self.team.paths.repo, remarks, task.id))
        return "\n\n".join(filter(None, (board_line(task), describe(task), *said, task.feedback)))

    def _create(self, args: TaskCreate) -> str:
        # A model wrote it, so no teammate spends money on it until the person agrees.
        fields: dict[str, Any] = {"after": args.after, "created_by": self.member, "approved": False}
        task = self.team.add_task(args.title, args.body, id=args.id or "", **fields)
        return f"Added task {task.id}. The team starts on it once the person approves it in a run."

    def _start(self, args: TaskGet) -> str:
        worktree = self.team.start_task(args.id, self.member)
        return f"Work in {worktree}\n\n{self._get(args)}"

    def _release(self, args: TaskGet) -> str:
        (task,) = force_release(self.team.board, [self._owned_task_id(args.id)], self.member)
        return board_line(task)

    def _send(self, mail: Mail) -> str:
        if mail.to not in (members := self.team.mailbox.members()):
            raise GitteamError(
                f"There is no member `{mail.to}`.", f"Members: {', '.join(members)}."
            )
        task_id = self.team.board.get(mail.task_id).id if mail.task_id else None
        self.team.mailbox.send(self.member, mail.to, mail.message, task_id=task_id)
        return f"Sent to {mail.to}."

    def _answer(self, answer: Answer) -> str:
        return UserCommands(self.team.paths).answer(answer.id, answer.text)

    def _inbox(self, _: NoArguments) -> str:
        unread = self.team.mailbox.take_unread(self.member)
        texts = (f"From {mail.sender}:\n{mail.full_text}" for mail in unread)
        return "\n\n".join(texts) or "No new mail."

    def _notes(self, _: NoArguments) -> str:
        notes = shared_notes(self.team.board.notes())
        return "\n\n".join(f"# {name}\n{text}" for name, text in notes.items()) or "No notes."

    def _write_note(self, note: WriteNote) -> str:
        if "/" in note.name:
            raise GitteamError("A note's name cannot hold `/`.", "Use letters, digits and `-`.")
        self.team.board.write_note(note.name, note.text, by=self.member)
        return "Noted."

    async def _submit(self, args: SubmitArguments) -> ToolResult:
        branch = args.branch
        if args.id:
            task_id = await asyncio.to_thread(self._owned_task_id, args.id)
            branch = self.team.paths.task_branch(task_id)
        task, outcome = await self.team.submit(branch)
        if isinstance(outcome, Landed):
            place = task.describe_landing(outcome.landing.target)
            return ToolResult(f"{place} as {task.landed_as(outcome.landing.commit)}.")
        return ToolResult(f"Not landed. {outcome.text}", is_error=True)

    async def _review(self, args: ReviewArguments) -> ToolResult:
        review = await self.team.review(args.base)
        return ToolResult(json.dumps(to_json(review), indent=2), is_error=not review.verdict)

    def _owned_task_id(self, task_id: str) -> str:
        task = self.team.board.get(task_id)
        if task.owner != self.member:
            raise Refused(
                f"Task {task.id} is not yours: {board_line(task)}", "Call TaskStart first."
            )
        return task.id


def _blocking_tool(
    name: str, description: str, arguments: type[BaseModel], handler: Callable[[Any], str]
) -> Tool[Any]:
    async def run(args: Any) -> ToolResult:
        return ToolResult(await asyncio.to_thread(handler, args))

    return Tool(name, description, arguments, run)
