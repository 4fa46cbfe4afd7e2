"""A run: look at the board and the mail, act on the difference, wait, and look again.

Resuming after a crash is that same step.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.errors import ExitCode, GitteamError
from gitteam.team.members.lead import MAX_CHECKS, Lead
from gitteam.team.members.overlaps import Overlaps
from gitteam.team.members.parking import Parking
from gitteam.team.members.teammate import Teammates
from gitteam.team.run.approval import Approval
from gitteam.team.run.control import Control
from gitteam.team.run.dispatch import Dispatcher
from gitteam.team.run.progress import ProgressReporter
from gitteam.team.run.result import RunResult, remaining_tasks
from gitteam.team.run.watch import watch_for_changes
from gitteam.team.state.context import Context
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.roster import Roster
from gitteam.team.state.task_workspaces import TaskWorkspaces
from gitteam.team.submissions.delivery import complete_if_landed


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    approve: bool = True
    """Approve the plan without waiting for `Steering.decide_plan`."""
    attended: bool = False
    """A person is there, so a task that needs one waits instead of ending the run."""
    stay: bool = False
    """Keep running when nothing can move."""
    plan_only: bool = False
    fix_ci: bool = False
    """A red base is the job, not a reason to stop."""
    new_budget: bool = False
    """The budget was given for this very run, so it replaces one that an earlier try was given."""


class Run:
    def __init__(self, context: Context, manner: RunOptions, briefing: str, red_base: str) -> None:
        self.context = context
        self.manner = manner
        self.red_base = red_base
        self.seats = Roster(context.config.teammates)
        self.post = MailRouter(context, self.seats)
        self.parking = Parking(self.post)
        self.desks = TaskWorkspaces(context)
        self.lead = Lead(context, self.parking, person_approves=not manner.approve)
        teammates = Teammates(
            context,
            self.post,
            self.desks,
            Overlaps(self.post),
            self.parking,
            briefing,
            manner.attended,
        )
        self.dispatcher = Dispatcher(teammates, self.lead, self._halt)
        self.approval = Approval(self.post, given_beforehand=manner.approve)
        self.control = Control(
            self.dispatcher, self.approval, partial(self._halt, "It was stopped.")
        )
        self.narrator = ProgressReporter(self.post)
        self.halted = ""
        self._finished_before: set[str] = set()
        self._checked: set[str] = set()
        self._retried_last: set[str] = set()

    async def until_done(self) -> RunResult:
        over = asyncio.Event()
        watcher = asyncio.create_task(watch_for_changes(self.context, over))
        try:
            with self.context.events.listening(self.narrator.hear):
                await self._recover()
                while await self._step():
                    await self.context.changed.wait()
        except (GitteamError, OSError) as failure:
            self.halted = str(failure)
        finally:
            over.set()
            self.narrator.close()
            await self.dispatcher.jobs.cancel_all()
            await self.desks.close_all()
            await asyncio.gather(watcher, return_exceptions=True)
        return await self.result()

    async def result(self) -> RunResult:
        context = self.context
        tasks = await context.tasks()
        self.narrator.board_is(tasks)
        await self.narrator.mention_unread_mail()
        remaining = remaining_tasks(self.context.board, tasks)
        unplanned = bool(context.run.goal and not context.run.planned)
        unfinished = bool(remaining or context.board.problems) and not self.manner.plan_only
        failed = unfinished or unplanned or (self.approval.rejected and not self.manner.stay)
        return RunResult(
            exit_code=ExitCode.WORK_REMAINS if failed else ExitCode.OK,
            target=context.lander.target,
            completed=tuple(t for t in self._finished_now(tasks) if t.status == "completed"),
            remaining=remaining,
            cost_usd=context.budget.spent_usd,
            reason=self._why_it_ended() if failed else self.halted or self.lead.failure,
            lead_says=self.lead.last_words,
        )

    async def _recover(self) -> None:
        self.post.tasks = tasks = await self.context.tasks()
        self._finished_before = {task.id for task in tasks.values() if task.finished}
        await self.post.drop_old_notices()
        for task in tasks.values():
            if task.landing and task.status != "completed":
                await complete_if_landed(self.context, task)
            if task.owner and self.context.is_ours(task):
                self.seats.latest[task.owner] = task.id

    async def _step(self) -> bool:
        """Whether the run goes on."""
        context, dispatcher = self.context, self.dispatcher
        context.changed.clear()
        await self.control.obey()
        await dispatcher.reap()
        if self.halted:
            return False
        self.post.tasks = tasks = await context.tasks()
        mail = await self.post.unread()
        self.narrator.board_is(tasks)
        self.narrator.mention(context.board.problems + context.mailbox.problems)
        dispatcher.withdraw(tasks)
        if context.brake.on:
            return True
        if context.run.goal and not context.run.planned:
            return self._plan()
        if self.manner.plan_only:
            return bool(dispatcher.jobs)
        dispatcher.wake_lead(mail)
        if not dispatcher.jobs.count("lead"):
            await self.approval.propose(tasks, self.lead.last_words)
        if self.approval.admitted:
            await dispatcher.advance(tasks, mail)
        dispatcher.wake_teammates(tasks, mail, chat=self._can_chat(tasks))
        await self.narrator.members_rest(tasks)
        return bool(dispatcher.jobs) or context.changed.is_set() or await self._at_rest(tasks)

    def _can_chat(self, tasks: Mapping[str, Task]) -> bool:
        """Until the first tasks start, mail to a teammate is kept for its first task."""
        if not self.manner.attended:
            return False
        return self.approval.admitted or all(task.finished for task in tasks.values())

    def _plan(self) -> bool:
        if self.dispatcher.jobs:
            return True
        if self.lead.failure:
            return False
        # Unguarded: nothing can move without a plan, so a failure here halts the run.
        self.dispatcher.jobs.start("lead", self.lead.plan(self.red_base), member=LEAD)
        return True

    async def _at_rest(self, tasks: Mapping[str, Task]) -> bool:
        """Nothing is under way. Start what only now is due, or decide whether to wait."""
        context, held = self.context, self.dispatcher.held_until
        if self.approval.waiting or self._check_goal(tasks):
            return True
        ours = [task for task in tasks.values() if context.is_ours(task)]
        asking = [task for task in ours if task.awaits_decision]
        blocked = [task.id for task in ours if task.id in held and task.status == "in_review"]
        if self.manner.attended or self.manner.stay:
            waits = self.manner.stay or bool(asking or blocked or self.parking.for_budget)
            if waits:
                self._explain_rest(tasks)
            return waits
        for task in asking:
            if task.status == "in_progress":
                await self.parking.park(task, "Nobody was there to decide.", tell_lead=False)
        for task_id in set(blocked) - self._retried_last:
            self._retried_last.add(task_id)
            del held[task_id]
            context.changed.set()
        return context.changed.is_set()

    def _check_goal(self, tasks: Mapping[str, Task]) -> bool:
        run = self.context.run
        done = [t for t in tasks.values() if t.status == "completed" and t.created >= run.started]
        done += [t for t in self._finished_now(tasks) if t.status == "completed" and t not in done]
        due = (
            run.goal
            and run.checks < MAX_CHECKS
            and not self._checked.issuperset(t.id for t in done)
        )
        if not due or self.context.budget.exhausted or not all(t.finished for t in tasks.values()):
            return False
        self._checked.update(task.id for task in done)
        self.dispatcher.start_lead(partial(self.lead.check, done))
        return True

    def _explain_rest(self, tasks: Mapping[str, Task]) -> None:
        lines = [
            f"{item.task.id}: {item.why.partition(chr(10))[0]}"
            + (f" To go on: `{item.way_on}`" if item.way_on else "")
            for item in remaining_tasks(self.context.board, tasks)[:5]
        ]
        if lines:
            heading = f"Nothing can move. {self._why_it_ended()}".strip()
            self.narrator.mention(["\n".join([heading, *lines])])

    def _why_it_ended(self) -> str:
        budget = self.context.budget
        if self.halted:
            return self.halted
        if budget.shortfall:
            return budget.shortfall + " `gitteam budget USD` does it now." * self.manner.attended
        if self.parking.outage:
            return f"The model keeps failing: {self.parking.outage}"
        if self.approval.rejected:
            return "The plan was rejected."
        if self.seats.size <= 0:
            return "Every teammate has shut down."
        return self.lead.failure or "\n".join(self.context.board.problems)

    def _finished_now(self, tasks: Mapping[str, Task]) -> list[Task]:
        return [t for t in tasks.values() if t.finished and t.id not in self._finished_before]

    def _halt(self, reason: str) -> None:
        self.halted = reason
        self.context.changed.set()
