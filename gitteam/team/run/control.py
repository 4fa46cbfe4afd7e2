"""Control mail: the person's commands to the run itself, such as pause, stop and budget."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from gitteam.config import USER, Config
from gitteam.errors import Refused
from gitteam.events import BudgetChanged, EventLog, MemberChanged, Notice, RunPaused
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import RUN
from gitteam.model.budget import Budget
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.schedule import role_of
from gitteam.team.members.parking import Parking
from gitteam.team.run.approval import Approval
from gitteam.team.run.jobs import Jobs
from gitteam.team.state.left_tasks import LeftTasks
from gitteam.team.state.mail_router import GITTEAM, MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo

STOPPED = "It was stopped."
_POLL_SECONDS = 0.5


@dataclass
class Control:
    paths: TeamPaths
    config: Config
    run: RunInfo
    budget: Budget
    board: RunBoard
    mailbox: Mailbox
    mail: MailRouter
    roster: Roster
    parking: Parking
    jobs: Jobs
    approval: Approval
    pause: PauseSwitch
    events: EventLog
    stopped: bool = False
    left: LeftTasks = field(default_factory=LeftTasks)

    async def handle_mail(self) -> None:
        for message in await asyncio.to_thread(self.mailbox.unread, RUN):
            await self._handle(message.kind, message.payload or {})
            await self.mail.mark_read(message)

    async def _handle(self, kind: str, payload: dict[str, Any]) -> None:
        match kind:
            case "stop":
                self.stopped = True
            case "pause" | "resume":
                self.pause.set(kind == "pause")
                self.parking.reset_errors()
                self.events.emit(RunPaused(paused=kind == "pause"))
            case "plan":
                await self.approval.decide(payload["approve"], payload["text"])
            case "leave":
                await self._leave(payload["tasks"])
            case "budget":
                await self._set_budget(payload["usd"])
            case "add_teammate":
                await self._add_teammate(payload["role"] or self.config.default_role)
            case "interrupt":
                await self._interrupt(payload["member"], payload["text"])
            case "shutdown":
                await self._shut_down(payload["member"], payload["force"], payload.get("request"))

    async def _leave(self, task_ids: list[str] | None) -> None:
        if task_ids is None:
            self.left.person_is_gone = True
        else:
            tasks = await self.board.refresh()
            self.left.add(tasks[task_id] for task_id in task_ids if task_id in tasks)

    async def _set_budget(self, usd: float) -> None:
        self.budget.set_limit(usd)
        await asyncio.to_thread(self.run.record_budget, self.paths, usd)
        self.events.emit(BudgetChanged(budget_usd=usd))
        await self.parking.retry_after_budget_change()

    async def _add_teammate(self, role: str) -> None:
        same_role = [member for member in await self.mail.members() if role_of(member) == role]
        name = f"{role}-{len(same_role) + 1}"
        await self.mail.join(name)
        self.roster.grow()
        self.events.emit(MemberChanged(member=name, state="idle", role=role))
        self.events.emit(Notice(text=f"{name} joins; {self.roster.size} can work at once."))

    async def _interrupt(self, member: str, text: str) -> None:
        await self._cancel_turn(member)
        text = text or "I stopped your last step. Think again before you go on."
        await self.mail.send(USER, member, text, kind="interrupt")

    async def _shut_down(self, member: str, force: bool, request: str | None) -> None:
        working = any(job.kind == "work" for job in self.jobs.of_member(member))
        if working and not force and self.roster.ask_to_shut_down(member):
            request = request or "The person asks you to shut down."
            request += " Call Shutdown; you may decline once."
            await self.mail.send(GITTEAM, member, request, kind="shutdown")
            return
        self.roster.remove(member)
        await self._cancel_turn(member)
        for task in (await self.board.tasks()).values():
            if task.owner == member and task.status == "in_progress" and self.board.is_ours(task):
                with suppress(Refused):
                    await self.board.release(task, USER)

    async def _cancel_turn(self, member: str) -> None:
        for job in self.jobs.of_member(member):
            job.cancel()
            await asyncio.wait([job.running])


@asynccontextmanager
async def stoppable(mailbox: Mailbox) -> AsyncIterator[None]:
    """Let `gitteam stop` end a block during which no run loop reads control mail."""

    async def wait_for_stop() -> None:
        while not any(m.kind == "stop" for m in await asyncio.to_thread(mailbox.unread, RUN)):
            await asyncio.sleep(_POLL_SECONDS)
        deadline.reschedule(0)

    try:
        async with asyncio.timeout(None) as deadline:
            waiting = asyncio.create_task(wait_for_stop())
            try:
                yield
            finally:
                waiting.cancel()
    except TimeoutError:
        if not deadline.expired():
            raise
        raise Refused(STOPPED) from None
