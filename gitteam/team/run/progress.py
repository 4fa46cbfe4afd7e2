"""Reports what changed on the board, who went idle and who has stalled."""

import asyncio
from collections.abc import Iterable, Mapping

from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.events import Event, MemberChanged, ModelCalled, TaskChanged, ToolFinished, ToolStarted
from gitteam.team.state.mail_router import QUIET, MailRouter
from gitteam.team.state.roster import role_of

STALL_SECONDS = 300.0
_SIGNS_OF_LIFE = (MemberChanged, ModelCalled, ToolStarted, ToolFinished)


class ProgressReporter:
    def __init__(self, post: MailRouter) -> None:
        self.post = post
        self.context = post.context
        self._tasks: Mapping[str, Task] | None = None
        self._told: set[str] = set()
        self._resting: dict[str, tuple[str, str]] = {}
        self._alarms: dict[str, asyncio.TimerHandle] = {}

    def board_is(self, tasks: Mapping[str, Task]) -> None:
        first, before, self._tasks = self._tasks is None, self._tasks or {}, tasks
        for task in [task for id_, task in tasks.items() if before.get(id_) is not task]:
            old = before.get(task.id)
            if (first and task.finished) or (old and _shown(old) == _shown(task)):
                continue
            self.context.events.emit(
                TaskChanged(
                    task_id=task.id,
                    member=task.owner,
                    title=task.title,
                    status=task.status,
                    reason=task.reason,
                    landed=task.status == "completed" and task.landing is not None,
                )
            )

    def mention(self, problems: Iterable[str]) -> None:
        """Each problem is told once."""
        for problem in problems:
            if problem not in self._told:
                self._told.add(problem)
                self.context.notice(problem)

    async def mention_unread_mail(self) -> None:
        self.mention(
            f"{message.recipient} has not read your mail; it is kept for the next run."
            for message in await self.post.unread()
            if message.sender == USER
        )

    async def members_rest(self, tasks: Mapping[str, Task]) -> None:
        seats = self.post.seats
        for member in {*seats.latest, *seats.retired, *self._alarms} - {*seats.busy, LEAD}:
            task = tasks.get(seats.latest.get(member, ""))
            waits = _waits_for(task) if task and task.owner == member else ""
            stopped = member in seats.retired
            if self._resting.get(member) == (now := ("stopped" * stopped, waits)):
                continue
            if member not in self._resting and not stopped:
                await self.post.send(member, LEAD, f"{member} is idle.", kind=QUIET)
            self._resting[member] = now
            self.context.events.emit(
                MemberChanged(
                    member=member,
                    task_id=task.id if task and waits else None,
                    state="stopped" if stopped else "waiting" if waits else "idle",
                    role=role_of(member),
                    detail=waits,
                )
            )

    def hear(self, event: Event) -> None:
        """Every sign of life from a working member puts off the alarm that it has stalled."""
        member = event.member
        if member is None or not isinstance(event, _SIGNS_OF_LIFE):
            return
        if isinstance(event, MemberChanged) and event.state == "working":
            self._resting.pop(member, None)
        elif member not in self._alarms:
            return
        if alarm := self._alarms.pop(member, None):
            alarm.cancel()
        if not isinstance(event, MemberChanged) or event.state == "working":
            loop = asyncio.get_running_loop()
            self._alarms[member] = loop.call_later(STALL_SECONDS, self._stalled, member, event)

    def close(self) -> None:
        for alarm in self._alarms.values():
            alarm.cancel()

    def _stalled(self, member: str, last: Event) -> None:
        if self.context.brake.on:
            return
        doing = f"in {last.tool} {last.detail}" if isinstance(last, ToolStarted) else "at one step"
        self.context.notice(
            f"{member} has been {doing} for {STALL_SECONDS / 60:.0f} minutes. "
            f"`gitteam interrupt {member}` breaks that off.",
            last.task_id,
            member,
        )


def _shown(task: Task) -> tuple[object, ...]:
    return task.title, task.status, task.owner, task.reason


def _waits_for(task: Task) -> str:
    if task.decision and task.awaits_decision and task.status != "parked" and not task.finished:
        return (
            "an answer"
            if task.decision.kind == "question"
            else f"approval of its {task.decision.kind}"
        )
    return "the gate" if task.status == "in_review" else ""
