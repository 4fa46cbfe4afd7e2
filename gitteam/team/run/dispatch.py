"""Compares the board and the mail with the jobs under way, and starts or cancels the difference."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gitteam.board.task import Task
from gitteam.config import LEAD, USER, Config
from gitteam.errors import Refused
from gitteam.mailbox.message import QUIET, Message
from gitteam.model.budget import Budget
from gitteam.roles.library import Roles
from gitteam.team.lifecycle.conditions import ruled_out
from gitteam.team.lifecycle.schedule import collides, ready_tasks
from gitteam.team.members.lead import Lead
from gitteam.team.members.overlaps import Overlaps
from gitteam.team.members.parking import Parking
from gitteam.team.members.teammate import Teammates
from gitteam.team.run.gate_jobs import GateJobs
from gitteam.team.run.jobs import Jobs
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.roster import Roster, role_for
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.task_workspaces import TaskWorkspaces


@dataclass
class Dispatcher:
    config: Config
    roles: Roles
    budget: Budget
    board: RunBoard
    mail: MailRouter
    roster: Roster
    workspaces: TaskWorkspaces
    overlaps: Overlaps
    parking: Parking
    lead: Lead
    teammates: Teammates
    jobs: Jobs
    gate_jobs: GateJobs
    _used_to_wake: set[str] = field(default_factory=set)
    """The ids of messages that have started a turn. Each does so only once."""

    async def reap(self) -> None:
        for job in self.jobs.reap():
            if job.member in self.roster.busy:
                self.roster.end_turn(job.member)
            if job.kind == "gate" and job.task and job.running.cancelled():
                await self.gate_jobs.after_cancel(job.task.id)

    def cancel_unwanted(self, tasks: Mapping[str, Task]) -> None:
        """Cancel work that the board no longer asks for, and free the workspaces of such tasks."""
        for job in self.jobs:
            if job.task and job.kind in ("work", "gate"):
                now = tasks.get(job.task.id)
                same_claim = now and now.approved and now.attempt == job.task.attempt
                if not (now and same_claim) or now.status in ("pending", "cancelled"):
                    job.cancel()
        for task in filter(None, map(tasks.get, self.workspaces.task_ids())):
            if not self.board.is_ours(task) and not self.jobs.find(task.id):
                self.overlaps.forget(task.id)
                self.jobs.start("clean_up", partial(self.workspaces.clean_up, task), task)

    async def advance_tasks(self, tasks: Mapping[str, Task], unread: Sequence[Message]) -> None:
        """Start the next job of each task that the run holds, and then claim new tasks."""
        if ruled_out(tasks):
            with suppress(Refused):  # A task has changed meanwhile, which wakes the run again.
                await self.board.cancel_ruled_out()
        ours = [task for task in tasks.values() if self.board.is_ours(task) and task.approved]
        person_wrote_to = {self.mail.destination(m) for m in unread if m.sender == USER}
        for task in ours:
            if task.status == "in_review" and task.id in person_wrote_to:
                task = await self.gate_jobs.recall(task)
            if task.status == "in_review":
                self.gate_jobs.start(task, tasks)
            elif task.status == "in_progress" and not task.awaits_decision:
                self._start_work(task)
        self.gate_jobs.keep_places(ours, is_anyone_working=bool(self.roster.busy))
        await self._claim_ready_tasks(tasks, ours)

    def wake_lead(self, unread: Sequence[Message]) -> None:
        if self.jobs.of_member(LEAD) or self.budget.exhausted:
            return
        waking = [m for m in self._waking(unread) if m.recipient == LEAD]
        if any(m.sender == USER or not self.lead.failure for m in waking):
            self._used_to_wake.update(m.id for m in waking)
            self.jobs.start("lead", self.lead.read_mail, member=LEAD)

    def wake_teammates(
        self, tasks: Mapping[str, Task], unread: Sequence[Message], chat: bool
    ) -> None:
        """Start a turn for each message that no turn of work will read.

        With `chat`, the person's mail also wakes a teammate that has had no task.
        """
        for message in self._waking(unread):
            member, task = message.recipient, tasks.get(self.mail.destination(message) or "")
            if member == LEAD or not self.roster.is_available(member) or self.budget.exhausted:
                continue
            if task is None:
                consulted = message.sender == LEAD and member in self.roster.hired
                wakes = consulted or (chat and message.sender == USER)
            else:
                busy = self.jobs.find(task.id, "work", "mail", "clean_up")
                wakes = _needs_its_own_turn(message, task) and not busy
            if wakes:
                self._used_to_wake.add(message.id)
                self.roster.start_turn(member, task)
                turn = partial(self.teammates.read_mail, member, task)
                self.jobs.start("mail", turn, task, member)

    def _waking(self, unread: Sequence[Message]) -> list[Message]:
        return [m for m in unread if m.kind != QUIET and m.id not in self._used_to_wake]

    async def _claim_ready_tasks(self, tasks: Mapping[str, Task], ours: list[Task]) -> None:
        # Teammates that outrun the gate only pile up worktrees and conflicts.
        in_ci = self.config.ci_parallel * self.config.ci_batch
        backed_up = self.jobs.count("gate") >= 2 * (self.roster.size + in_ci)
        if self.roster.is_full or backed_up or self.budget.exhausted or self.parking.outage:
            return
        planning_roles = {role.name for role in self.roles.all() if role.permission_mode == "plan"}
        may_stack = self.config.land == "pr" and self.config.pr_per_task
        for task in ready_tasks(tasks, may_stack=may_stack):
            if self.roster.is_full:
                return
            role = role_for(task, self.config)
            member = self.roster.pick(task, role)
            if not member or self.jobs.find(task.id) or collides(task, ours):
                continue
            plan_first = task.plan_first or (task.attempt == 0 and role in planning_roles)
            with suppress(Refused):
                base = await self.workspaces.branch_point(task)
                task = await self.board.claim(task, member, base, plan_first)
                ours.append(task)
                self._start_work(task)

    def _start_work(self, task: Task) -> None:
        member = self.roster.pick(task, role_for(task, self.config))
        if member and not self.jobs.find(task.id):
            self.roster.start_turn(member, task)
            self.jobs.start("work", partial(self._work, member, task), task, member)

    async def _work(self, member: str, task: Task) -> None:
        await self.mail.join(member)
        if task.owner != member:
            task = await self.board.change_owner(task, member)
        role = self.roles.get(role_for(task, self.config))
        if role.mode == "lead":
            await self.lead.split(member, role, task)
        else:
            await self.teammates.work(member, role, task)


def _needs_its_own_turn(message: Message, task: Task) -> bool:
    if task.claimed_by != "run":
        return False
    if task.status == "in_review":
        return message.sender != USER
    asked = task.status == "parked" and message.sender == USER and not message.task_id
    return task.finished or task.awaits_decision or asked
