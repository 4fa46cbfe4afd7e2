"""Shows the person the plan, and keeps tasks from starting until it is approved."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from gitteam.board.approval import approved_fields
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.events import EventLog, PlanDecided, PlanProposed
from gitteam.team.lifecycle.decisions import rejection_mail
from gitteam.team.lifecycle.schedule import open_here
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.run_board import RunBoard
from gitteam.workspace.approvals.record import ApprovalsFile


@dataclass
class Approval:
    board: RunBoard
    mail: MailRouter
    events: EventLog
    hosts: ApprovalsFile
    run_started: float
    given_beforehand: bool
    asks_later: bool = False
    """Tasks that arrive after an approval given beforehand are proposed, and wait for a person."""
    approved: bool = False
    """The person has approved this run's settings and its first tasks."""
    waiting: bool = False
    rejected: bool = False
    _shown: list[Task] = field(default_factory=list)

    def is_given(self) -> bool:
        return self.approved or self.given_beforehand

    async def propose(self, tasks: Mapping[str, Task], summary: str) -> None:
        """Emit PlanProposed if there are tasks that the person has yet to see."""
        # Tasks that arrive from a remote later are not covered by an approval given beforehand.
        if self.approved and self.given_beforehand and not self.asks_later:
            return
        open_tasks = open_here(tasks, self.board.clone_id)
        due = [task for task in open_tasks if not (self.approved and task.approved)]
        ids = [task.id for task in due]
        if self.given_beforehand and self.asks_later and not (ids or self.approved):
            self.approved = True  # There is nothing yet that it could cover.
            self.events.emit(PlanDecided(approved=True, feedback=""))
        if not ids or (self.rejected and set(ids) <= {task.id for task in self._shown}):
            return
        if self.waiting and [*map(approved_fields, due)] == [*map(approved_fields, self._shown)]:
            return
        self.waiting, self._shown = True, due
        self.events.emit(PlanProposed(task_ids=ids, summary=summary))
        if self.given_beforehand and not self.approved:
            await self.decide(True, "")

    async def decide(self, approve: bool, feedback: str) -> None:
        if not self.waiting:
            self.events.warn("No plan waits for a decision.")
            return
        self.waiting, self.rejected = False, not approve and not feedback
        if not self.approved and (approve or self.rejected):
            await asyncio.to_thread(self.hosts.decide_proposed, approve)
        if approve:
            self.approved = True
            await self.board.approve_plan(self._shown)
        elif feedback:
            await self.mail.send(USER, LEAD, rejection_mail(feedback), kind="plan")
        else:
            await self.board.reject_plan(self._shown, self.run_started)
        self.events.emit(PlanDecided(approved=approve, feedback=feedback))
