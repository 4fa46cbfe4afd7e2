"""No task starts until the person has seen the plan, or said beforehand that it may."""

import asyncio
from collections.abc import Mapping

from gitteam.board.approval import approved_fields
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.events import PlanDecided, PlanProposed
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.user.steering import apply_plan_decision, proposable, rejection


class Approval:
    def __init__(self, post: MailRouter, *, given_beforehand: bool) -> None:
        self.post = post
        self.context = post.context
        self.given_beforehand = given_beforehand
        self.admitted = False
        """The person has approved this run's settings and its first tasks."""
        self.waiting = False
        self.rejected = False
        self._shown: list[Task] = []

    async def propose(self, tasks: Mapping[str, Task], summary: str) -> None:
        """What arrives from a remote later is not covered by an approval given beforehand."""
        if self.admitted and self.given_beforehand:
            return
        board = self.context.board
        due = [t for t in proposable(board, tasks) if not (self.admitted and t.approved)]
        ids = [task.id for task in due]
        if not ids or (self.rejected and set(ids) <= {task.id for task in self._shown}):
            return
        if self.waiting and list(map(approved_fields, due)) == list(
            map(approved_fields, self._shown)
        ):
            return
        self.waiting, self._shown = True, due
        self.context.events.emit(PlanProposed(task_ids=ids, summary=summary))
        if self.given_beforehand:
            await self.decide(True, "")

    async def decide(self, approve: bool, feedback: str) -> None:
        if not self.waiting:
            self.context.notice("No plan waits for a decision.")
            return
        self.waiting, self.rejected = False, not approve and not feedback
        self.admitted = self.admitted or approve
        if approve or not feedback:
            await asyncio.to_thread(apply_plan_decision, self.context.board, approve, self._shown)
        else:
            await self.post.send(USER, LEAD, rejection(feedback), kind="plan")
        self.context.events.emit(PlanDecided(approved=approve, feedback=feedback))
        self.context.changed.set()
