"""The lead's turns: planning, reading mail and checking the result. Also a sub-lead's turn."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gitteam.agent.base import Agent, Assignment, Inbox, Note, Outcome, Tool
from gitteam.agent.brief import remark_notes
from gitteam.board.remarks import goal_list
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.errors import GitteamError
from gitteam.events import EventLog, MemberChanged
from gitteam.guards.load import Guards
from gitteam.mailbox.message import Message
from gitteam.paths import TeamPaths
from gitteam.roles.role import Role
from gitteam.team.members.brief_inbox import BriefInbox
from gitteam.team.members.leading.background import LeadBackground
from gitteam.team.members.leading.goal_tools import NOBODY_IS_THERE
from gitteam.team.members.parking import Parking
from gitteam.team.members.prompts import (
    board_line,
    conversation_of,
    lead_conversation,
    note,
    working,
)
from gitteam.team.members.tools.board import BoardTools, Caller
from gitteam.team.members.tools.mail import MailTool
from gitteam.team.members.tools.update import UpdateTool
from gitteam.team.state.lost_conversations import describe_loss, lost_at
from gitteam.team.state.mail_router import MailInbox, MailRouter
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo
from gitteam.team.state.task_workspaces import TaskWorkspaces

_SPLIT = "\n\nSplit this task into child tasks, then end your turn."


@dataclass
class Lead:
    role: Role
    briefing: str
    paths: TeamPaths
    run: RunInfo
    agents: Agent
    board: RunBoard
    mail: MailRouter
    workspaces: TaskWorkspaces
    parking: Parking
    board_tools: BoardTools
    mail_tool: MailTool
    update_tool: UpdateTool
    own_tools: Sequence[Tool[Any]]
    """The tools for the goal and the team, which no sub-lead has."""
    background: LeadBackground
    guards: Guards
    events: EventLog
    attended: bool
    person_approves: bool
    last_reply: str = ""
    failure: str = ""
    """Why its last turn failed. After that, only the person's mail wakes it."""

    async def plan(self, red_base: str) -> None:
        """Turn the goal into tasks. `red_base` is the report of failing CI that they must fix."""
        tasks = [task for task in (await self.board.tasks()).values() if not task.finished]
        text = f"Plan this goal as tasks on the board, then end your turn.\n\n{self.run.goal}"
        prompts = [note(text)]
        if tasks:
            lines = "\n".join(map(board_line, tasks[:100]))
            prompts.append(Note("board", f"These tasks are on the board already:\n{lines}"))
        if red_base:
            text = f"CI is red, and the first change must fix it:\n{red_base}"
            prompts.append(Note("red", text))
        outcome = await self._turn(prompts, "planning", planning=True)
        if outcome.ending == "error":
            raise GitteamError(self.failure, "`gitteam run` takes up the goal again.")
        if not (self.failure or self.run.question):
            await asyncio.to_thread(self.run.record_plan, self.paths)

    async def read_mail(self) -> None:
        await self._turn([], "reading mail")

    async def check_result(self, work: Sequence[Task]) -> bool:
        """Have the lead compare the work with the goal. Returns whether it came to an end."""
        results = "\n".join(map(_result, work))
        text = (
            f"Every task is finished:\n{results}\n\nCheck the result against the goal. Add tasks "
            "for what is missing, if anything is. If the goal is not met and no task can meet it, "
            "call GiveUp. Otherwise end with a short report for the person."
        )
        # The person may have changed the goal in what they told a teammate.
        said = await self.board.remarks(related=[task.id for task in work])
        notes = await asyncio.to_thread(remark_notes, self.paths.repo, said)
        outcome = await self._turn([*notes, note(text)], "checking the result")
        return _is_conclusive(outcome)

    def awaits_answer(self, unread: Sequence[Message]) -> bool:
        answered = any((mail.sender, mail.recipient) == (USER, LEAD) for mail in unread)
        return bool(self.run.question) and self.attended and not answered

    async def split(self, member: str, role: Role, task: Task) -> None:
        """Run a sub-lead's turn: it adds child tasks, or sums them up once they are finished."""
        children = await self._children(task)
        prompts = []
        if children and all(child.finished for child in children):
            results = "\n".join(map(_result, children))
            ending = "Add more if the task needs them. If not, end with a summary of the work."
            prompts.append(note(f"Its children are finished:\n{results}\n\n{ending}"))
        elif task.attempt > 1:
            prompts.append(note("Carry on with this task.", task.attempt))
        if task.feedback:
            prompts.append(note(task.feedback, task.rounds))
        inbox = self.mail.task_inbox(task.id)
        outcome = await self._run(role, member, task, prompts, inbox, "planning")
        if outcome.ending != "reply":
            await self.parking.park_after(task, outcome)
        elif not all(child.finished for child in await self._children(task)):
            await self.board.wait_for_children(task)
        else:
            await self.board.report(task, "\n\n".join([outcome.text, *map(_result, children)]))

    async def _turn(self, prompts: list[Note], doing: str, *, planning: bool = False) -> Outcome:
        inbox = self.mail.member_inbox(LEAD)

        def needs_approval() -> bool:
            return planning or (inbox.heard_from_person and self.person_approves)

        began, run = time.time(), partial(self._run, self.role, LEAD, None)
        if self.run.question and not self.awaits_answer(await self.mail.unread()):
            await asyncio.to_thread(self.run.record_question, self.paths, "")
        outcome = await run(prompts, inbox, doing, needs_approval)
        if prompts and outcome.replayed and not _is_conclusive(outcome):
            # An earlier start of the run left this turn at a cap or at a question.
            text = NOBODY_IS_THERE if outcome.tool == "AskHuman" else "Carry on, and finish."
            outcome = await run([*prompts, note(text, began)], inbox, doing, needs_approval)
        await self._update_run(outcome, inbox, began)
        conversation = self._conversation(None)
        self.events.emit(
            MemberChanged(member=LEAD, state="idle", role=LEAD, conversation=conversation)
        )
        if outcome.ending in ("reply", "tool"):
            self.failure, self.last_reply = "", outcome.text
        else:
            self.failure = f"The lead stopped while {doing}: {outcome.text}"
            self.events.warn(self.failure, member=LEAD)
        return outcome

    async def _update_run(self, outcome: Outcome, inbox: MailInbox, began: float) -> None:
        """Mail that came during a turn answers a question, and a new task takes up a goal again."""
        if self.run.question and inbox.heard_from_person and outcome.tool != "AskHuman":
            await asyncio.to_thread(self.run.record_question, self.paths, "")
        if self.run.unmet and outcome.tool != "GiveUp":
            tasks = (await self.board.tasks()).values()
            if any(task.created_by == LEAD and task.created >= began for task in tasks):
                await asyncio.to_thread(self.run.record_unmet, self.paths, "")

    async def _run(
        self,
        role: Role,
        member: str,
        task: Task | None,
        prompts: list[Note],
        inbox: MailInbox,
        doing: str,
        needs_approval: Callable[[], bool] = lambda: False,
    ) -> Outcome:
        conversation = self._conversation(task)
        new_notes: Inbox = inbox
        if task:
            new_notes = brief = BriefInbox(self.board, task.id, inbox, _SPLIT)
            prompts = [*await brief.brief(), *prompts]
        else:
            prompts = [*prompts, *await self._with_the_goal()]
        if await asyncio.to_thread(lost_at, self.paths, conversation):
            prompts = [self._start_again(member, task, conversation), *prompts]
        self.events.emit(working(member, role.name, task, conversation, doing))
        caller = Caller(member, task, is_lead=True, needs_approval=needs_approval)
        files = await self.workspaces.target_files()
        is_hidden = self.guards.for_role(role).policy.is_hidden
        if not task:
            prompts = [*await self.background.notes(files, is_hidden), *prompts]
        return await self.agents.run(
            Assignment(
                role=role,
                member=member,
                conversation=conversation,
                prompts=prompts,
                files=files,
                tools=[
                    *self.board_tools.tools(caller),
                    self.update_tool.tool(member),
                    self.mail_tool.tool(member, conversation, inbox),
                    *await self.background.tools(files, is_hidden),
                    *(() if task else self.own_tools),
                ],
                briefing=self.briefing,
                inbox=new_notes,
                task_id=task.id if task else None,
                on_reply=partial(inbox.forward_reply, member),
            )
        )

    def _start_again(self, member: str, task: Task | None, conversation: str) -> Note:
        """Warn that a transcript is lost, and return what the new conversation has to know."""
        loss = f"{describe_loss(self.paths, conversation)}, so that conversation starts again."
        self.events.warn(loss, task.id if task else None, member)
        text = "Your earlier conversation is lost. The board shows what has been done."
        goal = "" if task or not self.run.goal else f"\n\nThe goal:\n{self.run.goal}"
        return note(text + goal)

    async def _with_the_goal(self) -> list[Note]:
        """Return the goal's attachments and comments. Its text is in the request for a plan."""
        remarks = await self.board.remarks(goal_list(self.run.id))
        extras = [remark for remark in remarks if remark.kind != "goal"]
        return await asyncio.to_thread(remark_notes, self.paths.repo, extras)

    async def _children(self, task: Task) -> list[Task]:
        tasks = await self.board.tasks()
        return [tasks[child] for child in tasks[task.id].children if child in tasks]

    def _conversation(self, task: Task | None) -> str:
        return conversation_of(task) if task else lead_conversation(self.run.id)


def _is_conclusive(outcome: Outcome) -> bool:
    return outcome.ending == "reply" or outcome.tool == "GiveUp"


def _result(task: Task) -> str:
    if task.unmerged_in:
        return f"{board_line(task)} (pushed to {task.unmerged_in}, not merged)"
    if task.landing:
        return f"{board_line(task)} (commit {task.landing.commit[:10]})"
    return f"{board_line(task)}\n{task.summary if task.status == 'completed' else ''}".strip()
