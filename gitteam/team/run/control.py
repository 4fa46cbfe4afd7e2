"""Control mail: what the person tells the run itself."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from gitteam.config import USER
from gitteam.errors import Refused
from gitteam.events import BudgetChanged, MemberChanged, Notice, RunPaused
from gitteam.mailbox.message import RUN
from gitteam.team.run.approval import Approval
from gitteam.team.run.dispatch import Dispatcher
from gitteam.team.state.mail_router import GITTEAM
from gitteam.team.state.roster import role_of


class Control:
    def __init__(
        self, dispatcher: Dispatcher, approval: Approval, stop: Callable[[], None]
    ) -> None:
        self.dispatcher = dispatcher
        self.approval = approval
        self.stop = stop
        self.context = dispatcher.context
        self.seats = dispatcher.seats

    async def obey(self) -> None:
        mailbox = self.context.mailbox
        for message in await asyncio.to_thread(mailbox.unread, RUN):
            await self._obey(message.kind, message.payload or {})
            await asyncio.to_thread(mailbox.mark_read, RUN, [message.id])

    async def _obey(self, kind: str, order: dict[str, Any]) -> None:
        match kind:
            case "stop":
                self.stop()
            case "pause" | "resume":
                self.context.brake.set(kind == "pause")
                self.dispatcher.parking.forgive()
                self.context.events.emit(RunPaused(paused=kind == "pause"))
            case "plan":
                await self.approval.decide(order["approve"], order["text"])
            case "budget":
                await self._set_budget(order["usd"])
            case "add_teammate":
                await self._add_teammate(order["role"] or self.context.config.default_role)
            case "interrupt":
                await self._interrupt(order["member"], order["text"])
            case "shutdown":
                await self._shut_down(order["member"], order["force"])

    async def _set_budget(self, usd: float) -> None:
        context, parked = self.context, self.dispatcher.parking.for_budget
        context.budget.set_limit(usd)
        context.run.budget_usd = usd
        await asyncio.to_thread(context.run.save, context.paths)
        context.events.emit(BudgetChanged(budget_usd=usd))
        while parked and not context.budget.exhausted:
            task = await context.task(parked.pop())
            if task.status == "parked":
                await context.apply(task, "retry", by=USER)

    async def _add_teammate(self, role: str) -> None:
        members = await asyncio.to_thread(self.context.mailbox.members)
        name = f"{role}-{1 + sum(role_of(member) == role for member in members)}"
        await asyncio.to_thread(self.context.mailbox.join, name)
        self.seats.size += 1
        self.context.events.emit(MemberChanged(member=name, state="idle", role=role))
        self.context.events.emit(Notice(text=f"{name} joins; {self.seats.size} can work at once."))

    async def _interrupt(self, member: str, text: str) -> None:
        await self._end_turn(member)
        words = text or "I stopped your last step. Think again before you go on."
        await self.dispatcher.post.send(USER, member, words, kind="interrupt")

    async def _shut_down(self, member: str, force: bool) -> None:
        seats = self.seats
        working = any(job.member == member and job.kind == "work" for job in self.dispatcher.jobs)
        if working and not (force or member in seats.declined_to_leave | seats.asked_to_leave):
            seats.asked_to_leave.add(member)
            request = "The person asks you to shut down. Call Shutdown; you may decline once."
            await self.dispatcher.post.send(GITTEAM, member, request, kind="shutdown")
            return
        seats.retire(member)
        await self._end_turn(member)
        for task in (await self.context.tasks()).values():
            if task.owner == member and task.status == "in_progress" and self.context.is_ours(task):
                with suppress(Refused):
                    await self.context.apply(task, "release", by=USER)

    async def _end_turn(self, member: str) -> None:
        for job in self.dispatcher.jobs:
            if job.member == member:
                job.cancel()
                await asyncio.wait([job.running])
