"""The tools with which a person's own editor agent joins the team."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from gitteam.agent.base import Tool, ToolResult
from gitteam.api import Team
from gitteam.errors import GitteamError, Refused
from gitteam.gate.base import Landed
from gitteam.review.output.text import to_json
from gitteam.team.lifecycle.claims import force_release
from gitteam.team.members.prompts import board_line, describe, shared_notes
from gitteam.team.members.tools.board import NoArguments, TaskCreate, TaskGet, WriteNote

INSTRUCTIONS = (
    "You are `{member}` on a gitteam team, which shares one task board. To do a task: "
    "TaskStart, edit in the worktree that it names, then Submit. Mail is not pushed to you, so "
    "check Inbox between steps."
)


class Mail(BaseModel):
    to: str = Field(description="A member: lead, user, or a teammate such as coder-1")
    message: str
    task_id: str | None = Field(None, description="The recipient's task that this is about")


class SubmitArguments(BaseModel):
    id: str | None = Field(None, description="A task that you started")
    branch: str | None = Field(None, description="Or a branch; by default the one checked out")


class ReviewArguments(BaseModel):
    base: str | None = Field(None, description="By default, the main branch")


@dataclass(frozen=True)
class EditorTools:
    team: Team
    member: str

    def tools(self) -> list[Tool[Any]]:
        return [
            Tool("TaskList", "List the team's tasks.", NoArguments, _threaded(self._list)),
            Tool("TaskGet", "Show one task in full.", TaskGet, _threaded(self._get)),
            Tool("TaskCreate", "Add a task for the team.", TaskCreate, _threaded(self._create)),
            Tool(
                "TaskStart", "Claim a task and get its worktree.", TaskGet, _threaded(self._start)
            ),
            Tool("TaskRelease", "Give a task of yours back.", TaskGet, _threaded(self._release)),
            Tool("SendMessage", "Mail a member of the team.", Mail, _threaded(self._send)),
            Tool("Inbox", "Read your unread mail.", NoArguments, _threaded(self._inbox)),
            Tool("Notes", "Read the team's notes.", NoArguments, _threaded(self._notes)),
            Tool("WriteNote", "Record a decision for all.", WriteNote, _threaded(self._write_note)),
            Tool(
                "Submit",
                "Send work through CI and review, and land it.",
                SubmitArguments,
                self._submit,
            ),
            Tool(
                "Review",
                "Review the checked-out branch. Nothing lands.",
                ReviewArguments,
                self._review,
            ),
        ]

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        tools = {tool.name: tool for tool in self.tools()}
        if name not in tools:
            return ToolResult(f"There is no tool `{name}`. Use: {', '.join(tools)}.", is_error=True)
        try:
            return await tools[name].run(tools[name].arguments.model_validate(arguments))
        except (GitteamError, ValidationError) as error:
            return ToolResult(str(error), is_error=True)

    def _list(self, _: NoArguments) -> str:
        return "\n".join(map(board_line, self.team.board.tasks().values())) or "The board is empty."

    def _get(self, wanted: TaskGet) -> str:
        task = self.team.board.get(wanted.id)
        return "\n\n".join(filter(None, (board_line(task), describe(task), task.feedback)))

    def _create(self, wanted: TaskCreate) -> str:
        # A model wrote it, so no teammate spends money on it until the person agrees.
        fields: dict[str, Any] = {
            "after": wanted.after,
            "created_by": self.member,
            "approved": False,
        }
        task = self.team.add_task(wanted.title, wanted.body, id=wanted.id or "", **fields)
        return f"Added task {task.id}. The team starts on it once the person approves it in a run."

    def _start(self, wanted: TaskGet) -> str:
        worktree = self.team.start_task(wanted.id, self.member)
        return f"Work in {worktree}\n\n{self._get(wanted)}"

    def _release(self, wanted: TaskGet) -> str:
        (task,) = force_release(self.team.board, [self._own(wanted.id)], self.member)
        return board_line(task)

    def _send(self, mail: Mail) -> str:
        if mail.to not in (members := self.team.mailbox.members()):
            raise GitteamError(
                f"There is no member `{mail.to}`.", f"Members: {', '.join(members)}."
            )
        about = mail.task_id and self.team.board.get(mail.task_id).id
        self.team.mailbox.send(self.member, mail.to, mail.message, task_id=about)
        return f"Sent to {mail.to}."

    def _inbox(self, _: NoArguments) -> str:
        unread = self.team.mailbox.unread(self.member)
        self.team.mailbox.mark_read(self.member, [mail.id for mail in unread])
        return "\n\n".join(f"From {mail.sender}:\n{mail.text}" for mail in unread) or "No new mail."

    def _notes(self, _: NoArguments) -> str:
        notes = shared_notes(self.team.board.notes())
        return "\n\n".join(f"# {name}\n{text}" for name, text in notes.items()) or "No notes."

    def _write_note(self, note: WriteNote) -> str:
        if "/" in note.name:
            raise GitteamError("A note's name cannot hold `/`.", "Use letters, digits and `-`.")
        self.team.board.write_note(note.name, note.text, by=self.member)
        return "Noted."

    async def _submit(self, work: SubmitArguments) -> ToolResult:
        branch = work.branch
        if work.id:
            branch = self.team.paths.task_branch(await asyncio.to_thread(self._own, work.id))
        _, outcome = await self.team.submit(branch)
        if isinstance(outcome, Landed):
            place = self.team.config.landing_place(outcome.landing.target)
            return ToolResult(f"Landed {place} as {outcome.landing.commit}.")
        return ToolResult(f"Not landed. {outcome.text}", is_error=True)

    async def _review(self, wanted: ReviewArguments) -> ToolResult:
        review = await self.team.review(wanted.base)
        return ToolResult(json.dumps(to_json(review), indent=2), is_error=not review.verdict)

    def _own(self, task_id: str) -> str:
        task = self.team.board.get(task_id)
        if task.owner != self.member:
            raise Refused(
                f"Task {task.id} is not yours: {board_line(task)}", "Call TaskStart first."
            )
        return task.id


def _threaded(act: Callable[[Any], str]) -> Callable[[Any], Awaitable[ToolResult]]:
    async def run(arguments: Any) -> ToolResult:
        return ToolResult(await asyncio.to_thread(act, arguments))

    return run
