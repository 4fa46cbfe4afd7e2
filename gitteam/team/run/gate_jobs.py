"""Starts a job that takes each submitted task through the gate, and acts on its outcome."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gitteam.board.task import Task
from gitteam.config import Config
from gitteam.errors import GitteamError, Refused
from gitteam.gate.base import Failed, Held, Returned
from gitteam.model.budget import says_budget_is_spent
from gitteam.team.lifecycle import rounds
from gitteam.team.lifecycle.schedule import follower_of
from gitteam.team.members.parking import Parking
from gitteam.team.run.jobs import Jobs
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.run_board import RunBoard
from gitteam.team.submissions.delivery import Delivery

_FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 10.0


@dataclass
class GateJobs:
    config: Config
    board: RunBoard
    mail: MailRouter
    delivery: Delivery
    parking: Parking
    jobs: Jobs
    pause: PauseSwitch
    wake: asyncio.Event
    held_until: dict[str, float] = field(default_factory=dict)
    _in_pull_request: set[str] = field(default_factory=set)
    _next_delay: dict[str, float] = field(default_factory=dict)
    _had_last_try: set[str] = field(default_factory=set)

    def start(self, task: Task, tasks: Mapping[str, Task]) -> None:
        """Send a submitted task to the gate, unless it is there already or has to wait."""
        if self.jobs.find(task.id, "gate") or task.awaits_decision or follower_of(task, tasks):
            return
        if self.held_until.get(task.id, 0) <= time.monotonic() and not self.awaits_merge(task):
            self._in_pull_request.discard(task.id)
            self.held_until.pop(task.id, None)
            self.jobs.start("gate", partial(self._deliver, task), task)

    def keep_places(self, tasks: Iterable[Task], *, is_anyone_working: bool) -> None:
        """Let a change keep its turn only while it is sure to move, so that none waits in vain."""
        in_gate = {job.task.id for job in self.jobs if job.kind == "gate" and job.task}
        places = {}
        for task in tasks:
            if task.status == "in_review":
                # One that is held tries again every few seconds, and must not stop others.
                is_moving = task.id in in_gate and not task.reason
            else:
                # If no teammate is at work on it, it gets the next one that is free.
                is_moving = bool(task.conflicted) and (is_anyone_working or task.id in in_gate)
            if is_moving and not task.awaits_decision:
                places[task.id] = task.conflicted
        self.delivery.gate.turns.keep_places(places)

    def awaits_merge(self, task: Task) -> bool:
        """Tell whether this run has tested the submission, and found it in its pull request."""
        return task.id in self._in_pull_request and task.status == "in_review" and bool(task.reason)

    def check_again(self, task: Task) -> None:
        self._in_pull_request.discard(task.id)
        self.wake.set()

    async def recall(self, task: Task) -> Task:
        """Take a change out of the gate so that its teammate reads the person's mail first."""
        if job := self.jobs.find(task.id, "gate"):
            job.cancel()
            return task
        self.held_until.pop(task.id, None)
        with suppress(Refused):
            if not await self.delivery.complete_if_landed(task):
                return await self.board.recall(task)
        return await self.board.get(task.id)

    async def after_cancel(self, task_id: str) -> None:
        """Complete a task whose job was cancelled too late to stop its landing."""
        with suppress(GitteamError):
            await self.delivery.complete_if_landed(await self.board.get(task_id))

    def try_once_more(self, held: Iterable[str]) -> None:
        """End the wait of held tasks, once each, before an unattended run gives up on them."""
        for task_id in set(held) - self._had_last_try:
            self._had_last_try.add(task_id)
            del self.held_until[task_id]
            self.wake.set()

    async def _deliver(self, task: Task) -> None:
        match await self.delivery.deliver(task, self._must_wait):
            case Held(cause="merge"):
                self._in_pull_request.add(task.id)
            case Held(cause="checkout" | "moving" | "mail"):
                delay = self._next_delay.get(task.id, _FIRST_RETRY_SECONDS)
                self._next_delay[task.id] = min(2 * delay, _LONGEST_RETRY_SECONDS)
                self.held_until[task.id] = time.monotonic() + delay
                asyncio.get_running_loop().call_later(delay + 0.01, self.wake.set)
            case Returned() as returned:
                feedback = self.delivery.announce_return(task, returned)
                at_the_cap = rounds.why_capped(task, self.config, is_conflict=feedback.is_conflict)
                task = await self.board.send_back(task, feedback, self.config)
                await self.parking.follow_up(task, tell_lead=bool(at_the_cap))
            case Failed(text=text):
                await self.parking.park(task, text, tell_lead=False)
                if says_budget_is_spent(text):
                    await self.parking.wait_for_budget(task)

    async def _must_wait(self, task: Task) -> Held | None:
        if self.pause.on:
            return Held("withdrawn", "The run is paused.")
        if await self.mail.person_wrote_to(task.id):
            return Held("mail", "Its teammate has yet to read the person's mail.")
        return None
