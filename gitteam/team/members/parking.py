"""Setting a task aside for a person, and knowing when more work would only park too."""

from typing import Any

from gitteam.agent.base import Outcome
from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.team.state.mail_router import GITTEAM, MailRouter

_ERRORS_OF_AN_OUTAGE = 3


class Parking:
    def __init__(self, post: MailRouter) -> None:
        self.post = post
        self.for_budget: set[str] = set()
        self._errors: list[str] = []

    @property
    def outage(self) -> str | None:
        """The last error, once so many turns in a row have failed that no new task should start."""
        return self._errors[-1] if len(self._errors) >= _ERRORS_OF_AN_OUTAGE else None

    def observe(self, outcome: Outcome) -> None:
        self._errors = [*self._errors, outcome.text] if outcome.ending == "error" else []

    def forgive(self) -> None:
        self._errors = []

    async def park(
        self, task: Task, reason: str, *, tell_lead: bool = True, **changes: Any
    ) -> None:
        context = self.post.context
        task = await context.apply(task, "park", check=context.is_ours, reason=reason, **changes)
        if context.budget.exhausted:
            self.for_budget.add(task.id)
        elif tell_lead:
            text = (
                f"Task {task.id} is parked and only the person can retry it. {reason}\n"
                "If other tasks can get round this, change the plan. If not, say what the person "
                "should do."
            )
            await self.post.send_about(task, GITTEAM, LEAD, text, kind="parked")

    async def park_after(self, task: Task, outcome: Outcome) -> None:
        """For a turn that ended without a result. The lead cannot mend an error, so is not told."""
        reason = outcome.text
        if outcome.ending in ("silent", "reply"):
            reason = f"{task.owner} stopped without calling Submit. {outcome.text}".strip()
        await self.park(task, reason, tell_lead=outcome.ending != "error", submission=None)
