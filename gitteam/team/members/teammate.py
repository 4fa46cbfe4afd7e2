"""Runs a teammate's turn at a task, and records on the board how it ended."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gitteam.agent.agents import Agents
from gitteam.agent.base import Assignment, Outcome, Tool
from gitteam.board.task import Decision, Task
from gitteam.config import LEAD, Config
from gitteam.errors import GitteamError
from gitteam.events import DecisionNeeded, EventLog, Submitted
from gitteam.roles.library import Roles
from gitteam.roles.role import Role
from gitteam.team.lifecycle.schedule import role_of
from gitteam.team.members.brief_inbox import BriefInbox
from gitteam.team.members.overlaps import Overlaps
from gitteam.team.members.parking import Parking
from gitteam.team.members.prompts import conversation_of, introduction, task_notes, working
from gitteam.team.members.tools.board import BoardTools, Caller
from gitteam.team.members.tools.mail import MailTool, mail_cap_reason
from gitteam.team.members.tools.work import Report, WorkTools
from gitteam.team.state.mail_router import GITTEAM, MailInbox, MailRouter
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_workspaces import TaskWorkspaces
from gitteam.workspace.base import Workspace, WorkspaceLost

_MAX_LOST_WORKSPACES = 3


@dataclass
class Teammates:
    briefing: str
    run_id: str
    config: Config
    roles: Roles
    agents: Agents
    board: RunBoard
    mail: MailRouter
    roster: Roster
    workspaces: TaskWorkspaces
    overlaps: Overlaps
    parking: Parking
    board_tools: BoardTools
    mail_tool: MailTool
    work_tools: Callable[[str, Role, Task, Workspace], WorkTools]
    events: EventLog
    attended: bool
    _lost_workspaces: Counter[str] = field(default_factory=Counter)

    async def work(self, member: str, role: Role, task: Task) -> None:
        try:
            await self._work(member, role, task)
        except WorkspaceLost:
            self._lost_workspaces[task.id] += 1
            if self._lost_workspaces[task.id] > _MAX_LOST_WORKSPACES:
                raise
            await self.workspaces.close(task.id)
            lost = "Your worktree was lost and restored from its last checkpoint. Check your edits."
            await self.mail.send_about(task, GITTEAM, member, lost)

    async def read_mail(self, member: str, task: Task | None) -> None:
        """Run a read-only turn for a teammate whose task is in the gate, or who has none."""
        conversation, inbox = f"{member}-{self.run_id}", self.mail.member_inbox(member)
        workspace, prompts = None, []
        if task:
            conversation, workspace = conversation_of(task), await self.workspaces.keep(task.id)
            # This turn is read-only, so the person's mail waits until the change is recalled.
            inbox = self.mail.task_inbox(task.id, peers_only=task.status == "in_review")
            # A new context needs the goal again. The rest of the brief would call for work.
            brief = await BriefInbox(self.board, task.id, inbox).brief()
            prompts = [note for note in brief if note.quiet]
        self.events.emit(working(member, role_of(member), task, conversation, "reading mail"))
        outcome = await self.agents.run(
            Assignment(
                role=self.roles.get(role_of(member)),
                member=member,
                conversation=conversation,
                prompts=prompts,
                files=workspace or await self.workspaces.files_for(task),
                workspace=workspace,
                tools=self._team_tools(member, task, conversation, inbox),
                briefing=self.briefing,
                inbox=inbox,
                task_id=task.id if task else None,
                write_refusal=lambda: "This turn is only for mail. Answer it, or add a task.",
                on_reply=partial(inbox.forward_reply, member),
            )
        )
        if not (inbox.delivered or outcome.replayed or outcome.ending == "reply"):
            raise GitteamError(f"{member} could not read its mail: {outcome.text}")

    async def _work(self, member: str, role: Role, task: Task) -> None:
        conversation, inbox = conversation_of(task), self.mail.task_inbox(task.id)
        status = partial(working, member, role_of(member), task, conversation)
        self.events.emit(status("preparing its worktree"))
        if await self.workspaces.restart_if_work_is_lost(task, conversation):
            return
        preparing = self.workspaces.prepare(task, self.agents.grants(role))
        (workspace, preparation), tasks, team_notes = await asyncio.gather(
            preparing, self.board.tasks(), self.board.notes()
        )
        brief = BriefInbox(self.board, task.id, inbox)
        opening = await brief.brief()
        tools = self.work_tools(member, role, task, workspace)
        # Submitted work with no feedback was only recalled to read the person's mail.
        recalled = bool(task.submission and not task.feedback)
        last_call = "ProposePlan" if task.plan_first else "Submit"
        self.events.emit(status(""))
        outcome = await self.agents.run(
            Assignment(
                role=role,
                member=member,
                conversation=conversation,
                prompts=[
                    *opening,
                    *task_notes(task, tasks, team_notes, brief.remarks),
                    introduction(member, task, preparation),
                ],
                files=workspace,
                workspace=workspace,
                tools=[*tools.tools(), *self._team_tools(member, task, conversation, inbox)],
                briefing=self.briefing,
                must_call=None if recalled else last_call,
                inbox=brief,
                task_id=task.id,
                write_refusal=tools.write_refusal,
                before_request=self.overlaps.send_warnings,
                on_write=lambda path: self.overlaps.record_writes(task.id, [path]),
                on_reply=partial(inbox.forward_reply, member),
            )
        )
        self.parking.count_errors(outcome)
        if outcome.ending == "reply" and recalled:
            await self._resubmit(task, workspace)
        elif outcome.ending == "tool":
            await self._record(outcome, member, task, tools)
        else:
            outcome = replace(outcome, text=tools.with_hook_refusal(outcome.text))
            await self.parking.park_after(task, outcome)

    async def _record(self, outcome: Outcome, member: str, task: Task, tools: WorkTools) -> None:
        """Change the task as the tool call that ended the turn asks."""
        arguments = outcome.arguments
        give_up = partial(self.parking.park, task, tell_lead=True, forget_submission=True)
        match outcome.tool:
            case "Submit":
                await self._submit(task, tools, Report.model_validate(arguments))
            case "AskHuman":
                await self._ask(task, Decision(kind="question", text=arguments["question"]))
            case "ProposePlan":
                await self._ask(task, Decision(kind="plan", text=arguments["plan"]))
            case "Handoff":
                await self._hand_off(task, arguments["role"], arguments["summary"])
            case "Shutdown":
                self.roster.remove(member)
                await self.board.release(task)
            case "GiveUp":
                await give_up(tools.with_hook_refusal(f"{member} gave up: {arguments['reason']}"))
            case _:
                await give_up(mail_cap_reason(self.config.max_messages))

    async def _submit(self, task: Task, tools: WorkTools, call: Report) -> None:
        work = await tools.accept(call)
        if work.snapshot is None:
            await self.board.report(task, work.summary, call.outcome)
            return
        self.workspaces.offer(task.id)
        self.overlaps.record_writes(task.id, work.snapshot.changed)
        await self.overlaps.send_warnings()
        task = await self.board.submit(task, work.snapshot.commit, work.summary, work.answer)
        self.events.emit(
            Submitted(
                task_id=task.id,
                member=task.owner,
                commit=work.snapshot.commit,
                summary=work.summary,
                round=task.rounds,
            )
        )

    async def _resubmit(self, task: Task, workspace: Workspace) -> None:
        if (await workspace.snapshot(task.summary)).commit == task.submission:
            self.workspaces.offer(task.id)
            await self.board.resubmit(task)
        else:
            reminder = "You changed files after you submitted. Call Submit when they are ready."
            await self.board.remind(task, reminder)

    async def _ask(self, task: Task, decision: Decision) -> None:
        kind, text = decision.kind, decision.text
        task = await self.board.ask(task, decision, self.config, attended=self.attended)
        await self.parking.follow_up(task, tell_lead=kind == "plan")
        if kind == "plan" and task.status == "parked":
            return
        self.events.emit(DecisionNeeded(task_id=task.id, member=task.owner, kind=kind, text=text))
        if kind == "plan" and not self.attended:
            request = f"Approve or reject this plan with TaskUpdate:\n\n{text}"
            await self.mail.send_about(task, task.owner or LEAD, LEAD, request, kind="plan")

    async def _hand_off(self, task: Task, role: str, summary: str) -> None:
        plan_first = self.roles.get(role).permission_mode == "plan"
        task = await self.board.hand_off(task, role, summary, self.config, plan_first=plan_first)
        await self.parking.follow_up(task, tell_lead=True)

    def _team_tools(
        self, member: str, task: Task | None, conversation: str, inbox: MailInbox
    ) -> list[Tool[Any]]:
        send_message = self.mail_tool.tool(member, conversation, inbox)
        return [send_message, *self.board_tools.tools(Caller(member, task))]
