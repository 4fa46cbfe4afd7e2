"""Compares the board and the mail with what is under way, and starts or stops the difference."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.errors import GitteamError, Refused
from gitteam.gate.base import Failed, Held, Returned
from gitteam.mailbox.message import Message
from gitteam.team.lifecycle.schedule import collides, follower_of, ready_tasks
from gitteam.team.members.lead import Lead
from gitteam.team.members.teammate import Teammates
from gitteam.team.run.jobs import Jobs
from gitteam.team.state.context import LIVE
from gitteam.team.state.mail_router import QUIET
from gitteam.team.submissions.delivery import complete_if_landed, deliver, sent_back

_FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 10.0


class Dispatcher:
    def __init__(self, teammates: Teammates, lead: Lead, halt: Callable[[str], None]) -> None:
        self.teammates = teammates
        self.lead = lead
        self.halt = halt
        self.post = teammates.post
        self.context = teammates.context
        self.seats = teammates.post.seats
        self.parking = teammates.parking
        self.jobs = Jobs(self.context.changed.set)
        self.held_until: dict[str, float] = {}
        self._delays: dict[str, float] = {}
        self._woke: set[str] = set()
        """Messages that have had their one chance to wake somebody."""

    async def reap(self) -> None:
        for job in self.jobs.reap():
            if job.member in self.seats.busy:
                self.seats.leave(job.member)
                if job.member in self.seats.asked_to_leave:
                    self.seats.retire(job.member)
            if job.kind == "gate" and job.task and job.running.cancelled():
                # It may have been withdrawn too late, in the instant of its landing.
                with suppress(GitteamError):
                    await complete_if_landed(self.context, await self.context.task(job.task.id))

    def withdraw(self, tasks: Mapping[str, Task]) -> None:
        """Stop work that the board no longer wants, and free the workspaces that it held."""
        for job in self.jobs:
            if job.task and job.kind in ("work", "gate"):
                now = tasks.get(job.task.id)
                wanted = now and now.approved and now.attempt == job.task.attempt
                if not (now and wanted) or now.status in ("pending", "cancelled"):
                    job.cancel()
        desks = self.teammates.desks
        for task in filter(None, map(tasks.get, desks)):
            if not self.context.is_ours(task) and not self.jobs.on(task.id):
                self.teammates.overlaps.forget(task.id)
                self.jobs.start("close", self._guarded(None, partial(desks.clear, task)), task)

    def wake_lead(self, mail: Sequence[Message]) -> None:
        if self.jobs.count("lead") or self.context.budget.exhausted:
            return
        waking = [m for m in self._waking(mail) if m.recipient == LEAD]
        if any(m.sender == USER or not self.lead.failure for m in waking):
            self._woke.update(m.id for m in waking)
            self.start_lead(self.lead.answer)

    def start_lead(self, turn: Callable[[], Awaitable[None]]) -> None:
        self.jobs.start("lead", self._guarded(None, turn), member=LEAD)

    async def advance(self, tasks: Mapping[str, Task], mail: Sequence[Message]) -> None:
        live = (task for task in tasks.values() if task.status in LIVE)
        ours = [task for task in live if self.context.is_ours(task) and task.approved]
        written_to = {self.post.destination(m) for m in mail if m.sender == USER}
        for task in ours:
            if task.status == "in_review" and task.id in written_to:
                task = await self._recall(task)
            if task.status == "in_review":
                self._start_delivery(task, tasks)
            elif task.status == "in_progress" and not task.awaits_decision:
                await self._start_work(task)
        await self._claim(tasks, ours)

    def wake_teammates(
        self, tasks: Mapping[str, Task], mail: Sequence[Message], chat: bool
    ) -> None:
        """With `chat`, the person's mail also wakes a teammate that has had no task."""
        for message in self._waking(mail):
            member, task = message.recipient, tasks.get(self.post.destination(message) or "")
            if member == LEAD or not self.seats.available(member) or self.context.budget.exhausted:
                continue
            if task is None:
                wakes = chat and message.sender == USER
            else:
                busy = self.jobs.on(task.id, "work", "answer", "close")
                wakes = _only_needs_an_answer(message, task) and not busy
            if wakes:
                self._woke.add(message.id)
                self.seats.take(member, task.id if task else None)
                turn = partial(self.teammates.answer, member, task)
                self.jobs.start("answer", self._guarded(None, turn), task, member)

    def _waking(self, mail: Sequence[Message]) -> list[Message]:
        return [m for m in mail if m.kind != QUIET and m.id not in self._woke]

    async def _claim(self, tasks: Mapping[str, Task], ours: list[Task]) -> None:
        context, config = self.context, self.context.config
        # Teammates that outrun the gate only pile up worktrees and conflicts.
        backed_up = self.jobs.count("gate") >= 2 * (self.seats.size + config.ci_parallel)
        if self.seats.free <= 0 or backed_up or context.budget.exhausted or self.parking.outage:
            return
        for task in ready_tasks(tasks):
            if self.seats.free <= 0:
                return
            member = self.seats.pick(context.role_name(task), task.assignee, task.owner)
            if not member or self.jobs.on(task.id) or collides(task, ours):
                continue
            with suppress(Refused):
                task = await context.apply(
                    task,
                    "claim",
                    by=member,
                    owner=member,
                    claimed_by="run",
                    base=await self.teammates.desks.branch_point(task),
                    plan_first=task.plan_first or (task.attempt == 0 and self._role_plans(task)),
                )
                ours.append(task)
                await self._start_work(task)

    def _role_plans(self, task: Task) -> bool:
        name = self.context.role_name(task)
        return any(r.name == name and r.permission_mode == "plan" for r in self.context.roles.all())

    async def _start_work(self, task: Task) -> None:
        context = self.context
        member = self.seats.pick(context.role_name(task), task.assignee, task.owner)
        if not member or self.jobs.on(task.id):
            return

        async def turn() -> None:
            await asyncio.to_thread(context.mailbox.join, member)
            mine = task if task.owner == member else await context.apply(task, "edit", owner=member)
            leads = context.role(mine).mode == "lead"
            await (self.lead.split if leads else self.teammates.work)(member, mine)

        self.seats.take(member, task.id)
        self.jobs.start("work", self._guarded(task, turn), task, member)

    def _start_delivery(self, task: Task, tasks: Mapping[str, Task]) -> None:
        if self.jobs.on(task.id, "gate") or task.awaits_decision or follower_of(task, tasks):
            return
        if self.held_until.get(task.id, 0) <= time.monotonic():
            self.held_until.pop(task.id, None)
            self.jobs.start("gate", self._guarded(task, partial(self._deliver, task)), task)

    async def _deliver(self, task: Task) -> None:
        match await deliver(self.context, task, self._objection):
            case Held(cause="checkout" | "merge" | "mail"):
                delay = self._delays.get(task.id, _FIRST_RETRY_SECONDS)
                self._delays[task.id] = min(2 * delay, _LONGEST_RETRY_SECONDS)
                self.held_until[task.id] = time.monotonic() + delay
                asyncio.get_running_loop().call_later(delay + 0.01, self.context.changed.set)
            case Returned() as returned:
                changes = sent_back(self.context, task, returned)
                if task.rounds >= self.context.config.max_rounds:
                    cap = f"It came back {task.rounds} times, the cap (`max_rounds`)."
                    await self.parking.park(task, f"{cap} Last:\n{returned.text}", **changes)
                elif task.decision and task.decision.granted is False and not task.decision.reply:
                    await self.parking.park(task, returned.text, tell_lead=False, **changes)
                else:
                    await self.context.apply(task, "send_back", reason="", **changes)
            case Failed(text=text):
                await self.parking.park(task, text, tell_lead=False)

    async def _objection(self, task: Task) -> Held | None:
        if self.context.brake.on:
            return Held("withdrawn", "The run is paused.")
        if await self.post.person_wrote_to(task.id):
            return Held("mail", "Its teammate has yet to read the person's mail.")
        return None

    async def _recall(self, task: Task) -> Task:
        """Take a change out of the gate so that its teammate reads the person's mail first."""
        if delivery := self.jobs.on(task.id, "gate"):
            delivery.cancel()
            return task
        self.held_until.pop(task.id, None)
        with suppress(Refused):
            if not await complete_if_landed(self.context, task):
                asked = None if task.awaits_decision else task.decision
                return await self.context.apply(task, "send_back", reason="", decision=asked)
        return await self.context.task(task.id)

    async def _guarded(self, task: Task | None, work: Callable[[], Awaitable[None]]) -> None:
        """A failure parks the task. If even that cannot be written, the run must end."""
        try:
            await work()
        except (GitteamError, OSError) as failure:
            if task is None:
                self.context.notice(str(failure))
                return
            try:
                # Forgetting the submission makes a retry ask the teammate, not replay the failure.
                keep = task.submission if task.status == "in_review" else None
                await self.parking.park(task, str(failure), tell_lead=False, submission=keep)
            except Refused:
                pass
            except (GitteamError, OSError) as second:
                self.halt(f"{failure}\nThe board could not be written either: {second}")


def _only_needs_an_answer(message: Message, task: Task) -> bool:
    """Whether no turn of work is coming that would read `message`."""
    if task.claimed_by != "run":
        return False
    if task.status == "in_review":
        return message.sender != USER
    asked = task.status == "parked" and message.sender == USER and not message.task_id
    return task.finished or task.awaits_decision or asked
