"""Parking a task for a person, and noticing when every further task would be parked too."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gitteam.agent.base import Outcome
from gitteam.board.task import Task
from gitteam.config import LEAD, USER
from gitteam.model.budget import Budget
from gitteam.team.state.mail_router import GITTEAM, MailRouter
from gitteam.team.state.run_board import RunBoard

_ERRORS_OF_AN_OUTAGE = 3


@dataclass
class Parking:
    board: RunBoard
    mail: MailRouter
    budget: Budget
    waiting_for_budget: dict[str, int] = field(default_factory=dict)
    """The tasks that were parked for lack of money, each with the attempt that was parked."""
    _errors_in_a_row: list[str] = field(default_factory=list)
    _parked: set[str] = field(default_factory=set)

    @property
    def outage(self) -> str | None:
        """The last error, once so many turns in a row have failed that no new task should start."""
        errors = self._errors_in_a_row
        return errors[-1] if len(errors) >= _ERRORS_OF_AN_OUTAGE else None

    def count_errors(self, outcome: Outcome) -> None:
        if outcome.ending == "error":
            self._errors_in_a_row.append(outcome.text)
        else:
            self.reset_errors()

    def reset_errors(self) -> None:
        self._errors_in_a_row.clear()

    def notice_retries(self, tasks: Mapping[str, Task]) -> None:
        """End an outage when the person retries a task, since that task could not start."""
        if any(tasks[name].status == "pending" for name in self._parked & tasks.keys()):
            self.reset_errors()
        self._parked = {task.id for task in tasks.values() if task.status == "parked"}

    async def park(
        self, task: Task, reason: str, *, tell_lead: bool, forget_submission: bool = False
    ) -> None:
        task = await self.board.park(task, reason, forget_submission=forget_submission)
        await self.follow_up(task, tell_lead=tell_lead)

    async def park_after(self, task: Task, outcome: Outcome) -> None:
        """Park a task whose turn gave no result. The lead hears only of what it may change."""
        reason = outcome.text
        if outcome.ending in ("silent", "reply"):
            reason = f"{task.owner} stopped without calling Submit. {outcome.text}".strip()
        tell_lead = outcome.ending not in ("error", "budget")
        await self.park(task, reason, tell_lead=tell_lead, forget_submission=True)
        if outcome.ending == "budget":
            await self.wait_for_budget(task)

    async def wait_for_budget(self, task: Task) -> None:
        """Have a higher budget retry a task that has just been parked for lack of money."""
        self.waiting_for_budget[task.id] = task.attempt
        # The budget may have been raised while the task was being parked.
        await self.retry_after_budget_change()

    async def follow_up(self, task: Task, *, tell_lead: bool) -> None:
        """If the task has just been parked, and the lead is to hear of it, mail the lead."""
        if task.status == "parked" and tell_lead:
            text = (
                f"Task {task.id} is parked and only the person can retry it. {task.reason}\n"
                "If other tasks can get round this, change the plan. If not, say what the person "
                "should do."
            )
            await self.mail.send_about(task, GITTEAM, LEAD, text, kind="parked")

    async def retry_after_budget_change(self) -> None:
        while self.waiting_for_budget and not self.budget.exhausted:
            task_id, attempt = self.waiting_for_budget.popitem()
            task = await self.board.get(task_id)
            if task.status == "parked" and task.attempt == attempt:
                await self.board.retry([task.id], USER)
