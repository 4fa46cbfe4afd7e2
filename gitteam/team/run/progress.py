"""Emits the events that tell what changed on the board, who went idle and who has stalled."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from gitteam import events as ev
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.mailbox.message import QUIET
from gitteam.model.limits import UsageLimits
from gitteam.team.lifecycle.schedule import CLAIMED, role_of
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import Roster

STALL_SECONDS = 300.0
_MOST_TASKS_LISTED_AT_START = 40


@dataclass
class ProgressReporter:
    mail: MailRouter
    roster: Roster
    pause: PauseSwitch
    limits: UsageLimits
    events: ev.EventLog
    _tasks: Mapping[str, Task] | None = None
    _unlisted: dict[str, str] = field(default_factory=dict)
    """The status of each open task that has only been counted, and has not changed since."""
    _warned: set[str] = field(default_factory=set)
    _idle: dict[str, tuple[bool, str]] = field(default_factory=dict)
    """For each idle member, as last reported: whether it has shut down, and what it waits for."""
    _stall_timers: dict[str, asyncio.TimerHandle] = field(default_factory=dict)

    def report_tasks(self, tasks: Mapping[str, Task]) -> None:
        """Emit TaskChanged for each task that differs from the last report."""
        unlisted_before = len(self._unlisted)
        before, self._tasks = self._tasks, tasks
        for task in self._list_at_start(tasks) if before is None else _changed(before, tasks):
            self._unlisted.pop(task.id, None)
            self.events.emit(
                ev.TaskChanged(
                    task_id=task.id,
                    member=task.owner,
                    title=task.title,
                    status=task.status,
                    reason=task.reason,
                    landed=task.status == "completed" and task.landing is not None,
                )
            )
        if len(self._unlisted) != unlisted_before:
            statuses = list(self._unlisted.values())
            self.events.emit(ev.TasksCounted(total=len(statuses), parked=statuses.count("parked")))

    def _list_at_start(self, tasks: Mapping[str, Task]) -> list[Task]:
        """Choose the open tasks to report one by one: those that the run holds, and some more."""
        open_tasks = [task for task in tasks.values() if not task.finished]
        idle = [t for t in open_tasks if t.claimed_by != "run" or t.status not in CLAIMED]
        by_interest = sorted(idle, key=lambda task: task.status == "pending")
        self._unlisted = {t.id: t.status for t in by_interest[_MOST_TASKS_LISTED_AT_START:]}
        return [task for task in open_tasks if task.id not in self._unlisted]

    def warn_once(self, problems: Iterable[str]) -> None:
        for problem in problems:
            if problem not in self._warned:
                self._warned.add(problem)
                self.events.warn(problem)

    async def report_unread_mail(self) -> None:
        self.warn_once(
            f"{message.recipient} has not read your mail; it is kept for the next run."
            for message in await self.mail.unread()
            if message.sender == USER
        )

    async def report_idle_members(self, tasks: Mapping[str, Task]) -> None:
        roster = self.roster
        known = {*roster.latest_task, *roster.shut_down, *self._stall_timers}
        for member in known - {*roster.busy, LEAD}:
            task = tasks.get(roster.latest_task.get(member, ""))
            waits_for = _waits_for(task) if task and task.owner == member else ""
            stopped = member in roster.shut_down
            if self._idle.get(member) == (stopped, waits_for):
                continue
            if member not in self._idle and not stopped:
                await self.mail.send(member, LEAD, f"{member} is idle.", kind=QUIET)
            self._idle[member] = (stopped, waits_for)
            state: ev.MemberState = "waiting" if waits_for else "idle"
            self.events.emit(
                ev.MemberChanged(
                    member=member,
                    task_id=task.id if task and waits_for else None,
                    state="stopped" if stopped else state,
                    role=role_of(member),
                    detail=waits_for,
                )
            )

    @contextmanager
    def watching_for_stalls(self) -> Iterator[None]:
        try:
            with self.events.listening(self._on_event):
                yield
        finally:
            for timer in self._stall_timers.values():
                timer.cancel()

    def _on_event(self, event: ev.Event) -> None:
        """Keep a timer for each working member that restarts whenever the member does something."""
        member = event.member or ""
        match event:
            case ev.MemberChanged(state="working"):
                self._idle.pop(member, None)
            case ev.MemberChanged():
                self._stop_timer(member)
                return
            case ev.ModelCalled() | ev.ToolStarted() | ev.ToolFinished():
                if member not in self._stall_timers:
                    return
            case _:
                return
        self._stop_timer(member)
        loop = asyncio.get_running_loop()
        self._stall_timers[member] = loop.call_later(STALL_SECONDS, self._warn_of_stall, event)

    def _stop_timer(self, member: str) -> None:
        if timer := self._stall_timers.pop(member, None):
            timer.cancel()

    def _warn_of_stall(self, last: ev.Event) -> None:
        if self.pause.on or self.limits.is_waiting:
            return
        doing = "at one step"
        if isinstance(last, ev.ToolStarted):
            doing = f"in {last.tool} {last.detail}"
        self.events.warn(
            f"{last.member} has been {doing} for {STALL_SECONDS / 60:.0f} minutes. "
            f"`gitteam interrupt {last.member}` breaks that off.",
            last.task_id,
            last.member,
        )


def _changed(before: Mapping[str, Task], tasks: Mapping[str, Task]) -> Iterator[Task]:
    for task in tasks.values():
        old = before.get(task.id)
        if old is not task and not (old and _shown(old) == _shown(task)):
            yield task


def _shown(task: Task) -> tuple[object, ...]:
    return task.title, task.status, task.owner, task.reason


def _waits_for(task: Task) -> str:
    if task.decision and task.awaits_decision and task.status != "parked" and not task.finished:
        kind = task.decision.kind
        return "an answer" if kind == "question" else f"approval of its {kind}"
    return "the gate" if task.status == "in_review" else ""
