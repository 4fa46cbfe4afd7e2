"""The run loop: read the board and the mail, start or cancel jobs to match, wait, and repeat.

Resuming after a crash is that same step.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.errors import ExitCode, GitteamError
from gitteam.mailbox.mailbox import Mailbox
from gitteam.model.budget import Budget
from gitteam.team.lifecycle.schedule import open_here
from gitteam.team.members.lead import Lead
from gitteam.team.members.parking import Parking
from gitteam.team.run.approval import Approval
from gitteam.team.run.control import STOPPED, Control
from gitteam.team.run.dispatch import Dispatcher
from gitteam.team.run.gate_jobs import GateJobs
from gitteam.team.run.goal_check import GoalCheck
from gitteam.team.run.jobs import Jobs
from gitteam.team.run.polling import Polling
from gitteam.team.run.progress import ProgressReporter
from gitteam.team.run.result import RunResult, remaining_tasks, with_place_of_work
from gitteam.team.state.mail_router import MailRouter
from gitteam.team.state.pause import PauseSwitch
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo
from gitteam.team.state.task_workspaces import TaskWorkspaces
from gitteam.team.submissions.delivery import Delivery


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    approve: bool = True
    """Approve the plan without waiting for `Steering.decide_plan`."""
    attended: bool = False
    """A person is there, so a task that needs one waits instead of ending the run."""
    at_terminal: bool = False
    """The person is asked in place, so a parked task and a spent budget wait for them too."""
    stay: bool = False
    """Keep running when nothing can move."""
    plan_only: bool = False
    fix_ci: bool = False
    """Start although CI fails on the target, because fixing that is the job."""
    new_budget: bool = False
    """The budget was given for this very run, so it replaces that of the run being resumed."""


@dataclass
class RunLoop:
    options: RunOptions
    run: RunInfo
    budget: Budget
    board: RunBoard
    mailbox: Mailbox
    mail: MailRouter
    roster: Roster
    workspaces: TaskWorkspaces
    delivery: Delivery
    parking: Parking
    lead: Lead
    jobs: Jobs
    gate_jobs: GateJobs
    pollings: list[Polling]
    dispatcher: Dispatcher
    approval: Approval
    control: Control
    goal_check: GoalCheck
    progress: ProgressReporter
    pause: PauseSwitch
    wake: asyncio.Event
    halted: str = ""
    """Why the run ended before its work did: it was stopped, or it hit an error."""
    _tasks_at_start: Mapping[str, Task] = field(default_factory=dict)
    _finished_before: set[str] = field(default_factory=set)

    async def until_done(self, red_base: str) -> None:
        try:
            with self.progress.watching_for_stalls():
                await self._recover()
                while await self._step(red_base):
                    await self.wake.wait()
        except (GitteamError, OSError) as failure:
            self.halted = str(failure)
        finally:
            await self.jobs.cancel_all()
            await self.workspaces.close_all()

    async def result(self, target: str) -> RunResult:
        tasks = await self.board.refresh()
        self.progress.report_tasks(tasks)
        await self.progress.report_unread_mail()
        remaining = remaining_tasks(tasks, self.board.clone_id, self._tasks_at_start)
        unfinished = bool(remaining or self.board.problems) and not self.options.plan_only
        rejected = self.approval.rejected and not self.options.stay
        left_open = await self._leave_goal_open(tasks)
        self.halted = self.halted or left_open
        failed = unfinished or rejected or self._needs_plan() or left_open or self.run.unmet
        return RunResult(
            exit_code=ExitCode.WORK_REMAINS if failed else ExitCode.OK,
            target=target,
            completed=tuple(self._completed_now(tasks)),
            remaining=await asyncio.to_thread(with_place_of_work, self.workspaces.paths, remaining),
            cost_usd=self.budget.spent_usd,
            unpriced_tokens=self.budget.unpriced_tokens,
            reason=self._why_nothing_moves() if failed else self.halted or self.lead.failure,
            lead_says=self.lead.last_reply,
        )

    async def _leave_goal_open(self, tasks: Mapping[str, Task]) -> str:
        """Describe an open question or a missing check. The next run then resumes this one."""
        if self.options.plan_only and self.run.planned:
            return ""
        unchecked = await self.goal_check.put_off(tasks, self._finished_before)
        if self.run.question and self.options.attended:
            return f'The lead asks: {self.run.question}\nTo go on: gitteam answer {LEAD} "..."'
        return unchecked

    async def _recover(self) -> None:
        tasks = self._tasks_at_start = await self.board.refresh()
        self._finished_before = {task.id for task in tasks.values() if task.finished}
        await self.mail.drop_old_notices()
        for task in tasks.values():
            if task.status != "completed":
                await self.delivery.complete_if_landed(task)
            if task.owner and self.board.is_ours(task):
                self.roster.remember_task(task.owner, task)

    async def _step(self, red_base: str) -> bool:
        """Act once on the board and the mail. Returns whether the run goes on."""
        self.wake.clear()
        await self.control.handle_mail()
        await self.dispatcher.reap()
        if self.control.stopped:
            self.halted = STOPPED
            return False
        tasks, unread = await self.board.refresh(), await self.mail.unread()
        self.progress.report_tasks(tasks)
        self.progress.warn_once(self.board.problems + self.mailbox.problems)
        self.parking.notice_retries(tasks)
        self.dispatcher.cancel_unwanted(tasks)
        if self.pause.on:
            return True
        asks = self.lead.awaits_answer(unread)
        if self._needs_plan() and not (self.jobs or self.lead.failure or asks):
            self.jobs.start("plan", partial(self.lead.plan, red_base), member=LEAD)
        if self._needs_plan() or self.options.plan_only:
            to_hired = [mail for mail in unread if mail.recipient in self.roster.hired]
            self.dispatcher.wake_teammates(tasks, to_hired, chat=False)
            return bool(self.jobs) or (asks and self._waits_for_answer())
        self.dispatcher.wake_lead(unread)
        if not self.jobs.of_member(LEAD):
            await self.approval.propose(tasks, self.lead.last_reply)
        if self.approval.approved:
            await self.dispatcher.advance_tasks(tasks, unread)
        for polling in self.pollings:
            polling.start_if_due(tasks)
        self.dispatcher.wake_teammates(tasks, unread, chat=self._can_chat(tasks))
        await self.progress.report_idle_members(tasks)
        return bool(self.jobs) or self.wake.is_set() or await self._when_idle(tasks, asks)

    def _needs_plan(self) -> bool:
        return bool(self.run.goal) and not self.run.planned

    def _can_chat(self, tasks: Mapping[str, Task]) -> bool:
        # Until the first tasks start, mail to a teammate is kept for its first task.
        started = self.approval.approved or all(task.finished for task in tasks.values())
        return self.options.attended and started

    async def _when_idle(self, tasks: Mapping[str, Task], lead_asks: bool) -> bool:
        """Decide what follows when no job is under way. Returns whether the run goes on."""
        if self.approval.waiting:
            return self.options.stay or not self.control.left.person_is_gone
        if lead_asks and self._waits_for_answer():
            return True
        if any(polling.look_before_ending(tasks) for polling in self.pollings):
            return True
        if not lead_asks and self.goal_check.start(tasks, self._finished_before):
            return True
        ours = [task for task in tasks.values() if self.board.is_ours(task)]
        asking = [task for task in ours if task.awaits_decision]
        held = [t.id for t in ours if t.id in self.gate_jobs.held_until and t.status == "in_review"]
        waiting = {*(task.id for task in asking), *held, *self.parking.waiting_for_budget}
        waiting.update(task.id for task in ours if self.gate_jobs.awaits_merge(task))
        if self.options.stay or self._waits_for_person(tasks, waiting):
            self._explain_wait(tasks)
            return True
        for task in asking:
            if task.status == "in_progress":
                await self.parking.park(task, "Nobody was there to decide.", tell_lead=False)
        self.gate_jobs.try_once_more(held)
        return self.wake.is_set()

    def _waits_for_answer(self) -> bool:
        return self.options.stay or not self.control.left.person_is_gone

    def _waits_for_person(self, tasks: Mapping[str, Task], waiting: set[str]) -> bool:
        """Tell whether a person is there, and could move a task that they have not left."""
        open_tasks = open_here(tasks, self.board.clone_id)
        if self.options.at_terminal and self.approval.approved:
            no_money = self.budget.spent_usd >= self.budget.limit_usd
            waiting = waiting | {t.id for t in open_tasks if no_money or t.status == "parked"}
        undecided = [t for t in open_tasks if t.id in waiting and t not in self.control.left]
        return self.options.attended and bool(undecided)

    def _explain_wait(self, tasks: Mapping[str, Task]) -> None:
        if self.options.at_terminal:
            return  # The prompt shows what waits.
        lines = [f"Nothing can move. {self._why_nothing_moves()}".strip()]
        for item in remaining_tasks(tasks, self.board.clone_id, self._tasks_at_start)[:5]:
            why = item.why.partition("\n")[0]
            needs_command = item.way_on and not self.gate_jobs.awaits_merge(item.task)
            hint = f" To go on: `{item.way_on}`" if needs_command else ""
            lines.append(f"{item.task.id}: {why}{hint}")
        if len(lines) > 1:
            self.progress.warn_once(["\n".join(lines)])

    def _why_nothing_moves(self) -> str:
        if self.halted:
            return self.halted
        if self.run.unmet:
            return f"The lead says that the goal is not met: {self.run.unmet}"
        if exhausted_reason := self.budget.exhausted_reason:
            hint = " `gitteam budget USD` does it now." if self.options.attended else ""
            return exhausted_reason + hint
        if self.parking.outage:
            return f"The work keeps failing: {self.parking.outage}"
        if self.approval.rejected:
            return "The plan was rejected."
        if self.roster.size <= 0:
            return "Every teammate has shut down."
        return self.lead.failure or "\n".join(self.board.problems)

    def _completed_now(self, tasks: Mapping[str, Task]) -> list[Task]:
        completed = (task for task in tasks.values() if task.status == "completed")
        return [task for task in completed if task.id not in self._finished_before]
