"""One turn of a teammate at a task, and what the board makes of it."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from gitteam.agent.base import Assignment, Outcome
from gitteam.board.task import Decision, Task
from gitteam.config import LEAD
from gitteam.errors import GitteamError
from gitteam.events import DecisionNeeded, MemberChanged, Submitted
from gitteam.team.members.overlaps import Overlaps
from gitteam.team.members.parking import Parking
from gitteam.team.members.prompts import note, task_notes
from gitteam.team.members.tools.board import BoardTools
from gitteam.team.members.tools.mail import Sender, mail_cap_reason
from gitteam.team.members.tools.work import WorkTools
from gitteam.team.state.context import Context
from gitteam.team.state.mail_router import MailInbox, MailRouter
from gitteam.team.state.roster import role_of
from gitteam.team.state.task_workspaces import TaskWorkspaces
from gitteam.workspace.base import Workspace, WorkspaceLost
from gitteam.workspace.files.commit_files import CommitFiles

_LOST_WORKSPACES = 3


def conversation_of(task: Task) -> str:
    return f"task-{task.id}-{task.conversation}"


@dataclass
class Teammates:
    context: Context
    post: MailRouter
    desks: TaskWorkspaces
    overlaps: Overlaps
    parking: Parking
    briefing: str
    attended: bool
    _losses: Counter[str] = field(default_factory=Counter)

    async def work(self, member: str, task: Task) -> None:
        try:
            await self._work(member, task)
        except WorkspaceLost:
            self._losses[task.id] += 1
            if self._losses[task.id] > _LOST_WORKSPACES:
                raise
            await self.desks.close(task.id)
            lost = "Your worktree was lost and restored from its last checkpoint. Check your edits."
            await self.post.send_about(task, "gitteam", member, lost)

    async def answer(self, member: str, task: Task | None) -> None:
        """Read mail while holding no task to work on: the task is in the gate, or over."""
        context = self.context
        conversation = conversation_of(task) if task else f"{member}-{context.run.id}"
        inbox = self.post.member_inbox(member)
        if task:
            # The person's mail about a change in the gate is for a turn that can act on it.
            inbox = self.post.task_inbox(task.id, peers_only=task.status == "in_review")
        workspace = self.desks.held(task.id) if task else None
        self._announce(member, task, conversation, "reading mail")
        outcome = await context.agents.run(
            Assignment(
                role=context.roles.get(role_of(member)),
                member=member,
                conversation=conversation,
                prompts=[],
                files=workspace or CommitFiles(context.paths.repo, await context.lander.tip()),
                workspace=workspace,
                tools=self._team_tools(member, task, conversation, inbox),
                briefing=self.briefing,
                inbox=inbox,
                task_id=task.id if task else None,
                write_refusal=lambda: "Your work is handed in. Answer the mail, or add a task.",
                on_reply=partial(inbox.pass_on, member),
            )
        )
        if not (inbox.delivered or outcome.replayed or outcome.ending == "reply"):
            raise GitteamError(f"{member} could not read its mail: {outcome.text}")

    async def _work(self, member: str, task: Task) -> None:
        context = self.context
        role, conversation = context.role(task), conversation_of(task)
        self._announce(member, task, conversation, "preparing its worktree")
        (workspace, remarks), tasks, blackboard = await asyncio.gather(
            self.desks.ready(task), context.tasks(), asyncio.to_thread(context.board.notes)
        )
        tools = WorkTools(context, self.post.seats, member, task, workspace)
        inbox = self.post.task_inbox(task.id)
        # Work that was handed in and not sent back has only come back for the person's mail.
        stands = bool(task.submission and not task.feedback)
        self._announce(member, task, conversation)
        outcome = await context.agents.run(
            Assignment(
                role=role,
                member=member,
                conversation=conversation,
                prompts=[
                    *task_notes(task, tasks, blackboard),
                    note(f"You are {member}. {remarks}".strip(), remarks and task.rounds),
                ],
                files=workspace,
                workspace=workspace,
                tools=[*tools.tools(), *self._team_tools(member, task, conversation, inbox)],
                briefing=self.briefing,
                must_call=None if stands else "ProposePlan" if task.plan_first else "Submit",
                inbox=inbox,
                task_id=task.id,
                write_refusal=tools.write_refusal,
                before_request=self.overlaps.tell,
                on_write=lambda path: self.overlaps.touched(task.id, [path]),
                on_reply=partial(inbox.pass_on, member),
            )
        )
        self.parking.observe(outcome)
        if outcome.ending == "reply" and stands:
            await self._hand_in_again(task, workspace)
        elif outcome.ending == "tool":
            await self._act_on(outcome, task, tools)
        else:
            await self.parking.park_after(task, outcome)

    async def _act_on(self, outcome: Outcome, task: Task, tools: WorkTools) -> None:
        context, given = self.context, outcome.arguments
        match outcome.tool:
            case "Submit":
                await self._submit(task, tools, given["summary"])
            case "AskHuman":
                await self._ask(task, Decision(kind="question", text=given["question"]))
            case "ProposePlan":
                await self._ask(task, Decision(kind="plan", text=given["plan"]))
            case "Handoff":
                await self._hand_off(task, given["role"], given["summary"])
            case "Shutdown":
                self.post.seats.retire(tools.member)
                await context.apply(task, "release")
            case "GiveUp":
                reason = f"{tools.member} gave up: {given['reason']}"
                await self.parking.park(task, reason, submission=None)
            case _:
                reason = mail_cap_reason(context.config.max_messages)
                await self.parking.park(task, reason, submission=None)

    async def _submit(self, task: Task, tools: WorkTools, summary: str) -> None:
        work = await tools.accept(summary)
        commit = work.snapshot.commit if work.snapshot else None
        unchanged = commit is not None and commit == task.submission
        changes: dict[str, Any] = {
            "summary": work.summary,
            "rounds": max(1, task.rounds + (not unchanged or bool(task.feedback))),
            "decision": task.decision if unchanged else None,
            "feedback": "",
            "merge": None,
            "reason": "",
        }
        if work.snapshot is None:
            await self.context.apply(task, "report", **changes)
            return
        self.overlaps.touched(task.id, work.snapshot.changed)
        await self.overlaps.tell()
        task = await self.context.apply(
            task, "submit", submission=commit, base=task.merge or task.base, **changes
        )
        self.context.events.emit(
            Submitted(
                task_id=task.id,
                member=task.owner,
                commit=work.snapshot.commit,
                summary=work.summary,
                round=task.rounds,
            )
        )

    async def _hand_in_again(self, task: Task, workspace: Workspace) -> None:
        if (await workspace.snapshot(task.summary)).commit == task.submission:
            await self.context.apply(task, "submit")
        else:
            reminder = "You changed files after you submitted. Call Submit when they are ready."
            await self.context.apply(task, "edit", feedback=reminder)

    async def _ask(self, task: Task, decision: Decision) -> None:
        context = self.context
        if task.rounds >= context.config.max_rounds and decision.kind == "plan":
            await self.parking.park(task, "Its plans used up its rounds.", decision=decision)
            return
        if decision.kind == "question" and not self.attended:
            reason = f"It asks: {decision.text}"
            await self.parking.park(task, reason, tell_lead=False, decision=decision)
        else:
            rejected = task.decision is not None and task.decision.granted is False
            task = await context.apply(
                task, "edit", decision=decision, rounds=task.rounds + rejected
            )
        context.events.emit(
            DecisionNeeded(
                task_id=task.id, member=task.owner, kind=decision.kind, text=decision.text
            )
        )
        if decision.kind == "plan" and not self.attended:
            text = f"Approve or reject this plan with TaskUpdate:\n\n{decision.text}"
            await self.post.send_about(task, task.owner or LEAD, LEAD, text, kind="plan")

    async def _hand_off(self, task: Task, role: str, summary: str) -> None:
        changes: dict[str, Any] = {
            "role": role,
            "assignee": None,
            "submission": None,
            "conversation": task.conversation + 1,
            "rounds": task.rounds + 1,
            "feedback": f"{task.owner} handed this to you:\n{summary}\n\n{task.feedback}".strip(),
            "plan_first": task.plan_first or self.context.roles.get(role).permission_mode == "plan",
        }
        if changes["rounds"] >= self.context.config.max_rounds:
            await self.parking.park(task, "Handoffs used up its rounds (`max_rounds`).", **changes)
        else:
            await self.context.apply(task, "release", **changes)

    def _team_tools(
        self, member: str, task: Task | None, conversation: str, inbox: MailInbox
    ) -> list[Any]:
        sender = Sender(self.post, member, conversation, inbox)
        return [sender.tool(), *BoardTools(self.context, member, task).tools()]

    def _announce(
        self, member: str, task: Task | None, conversation: str, detail: str = ""
    ) -> None:
        self.context.events.emit(
            MemberChanged(
                member=member,
                task_id=task.id if task else None,
                state="working",
                role=role_of(member),
                detail=detail,
                conversation=conversation,
            )
        )
