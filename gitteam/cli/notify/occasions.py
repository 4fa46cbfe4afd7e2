"""Decides which of a run's events the person is notified of."""

from dataclasses import dataclass, field

from gitteam import events as ev
from gitteam.config import USER
from gitteam.model.budget import says_budget_is_spent
from gitteam.text import cost_text, plural

_DECISIONS = {
    "question": "asks",
    "plan": "proposes a plan",
    "change": "waits for your approval to land",
}


@dataclass(frozen=True)
class Notification:
    kind: str
    task_id: str | None
    text: str


@dataclass
class Occasions:
    asks_approval: bool
    stays: bool
    """The run does not end with its work, so the end of the work is worth a notification."""
    _statuses: dict[str, str] = field(default_factory=dict)
    _has_unlisted_tasks: bool = False
    _holds: dict[str | None, str] = field(default_factory=dict)
    _told_of_budget: bool = False

    def notification_for(self, event: ev.Event) -> Notification | None:
        task = event.task_id
        match event:
            case ev.PlanProposed() if self.asks_approval:
                text = f"A plan of {plural(len(event.task_ids), 'task')} waits for your approval."
                return Notification("plan", None, f"{text} {event.summary}")
            case ev.PlanDecided():
                self.asks_approval = True  # An approval given beforehand covers no later plan.
            case ev.DecisionNeeded():
                text = f"{task} {_DECISIONS.get(event.kind, 'needs a decision')}: {event.text}"
                return Notification(event.kind, task, text)
            case ev.ChangeHeld(cause="checkout" | "moving" | "merge"):
                if self._holds.get(task) == event.text:
                    return None
                self._holds[task] = event.text
                return Notification(event.cause, task, f"{task} cannot land yet. {event.text}")
            case ev.MailSent() if event.recipient == USER:
                return Notification("mail", task, f"{event.member} writes: {event.text}")
            case ev.Notice() if event.request:
                return Notification("access", task, event.text)
            case ev.Notice() if says_budget_is_spent(event.text):
                return self._budget_spent(event.text)
            case ev.BudgetChanged():
                self._told_of_budget = False
            case ev.TaskChanged(task_id=str(task_id)):
                return self._task_changed(task_id, event)
            case ev.TasksCounted():
                self._has_unlisted_tasks = event.total > 0
            case ev.RunFinished():
                outcome = "Work remains." if event.exit_code else "All tasks are finished."
                cost = cost_text(event.cost_usd, event.unpriced_tokens)
                text = f"The run has ended, with {cost} spent. {event.reason or outcome}"
                return Notification("ended", None, text)
        return None

    def _task_changed(self, task_id: str, event: ev.TaskChanged) -> Notification | None:
        before, self._statuses[task_id] = self._statuses.get(task_id), event.status
        # A run begins by reporting each task as it finds it, which is no news.
        if before in (None, event.status):
            return None
        if event.status == "parked" and says_budget_is_spent(event.reason):
            return self._budget_spent(event.reason)
        if event.status == "parked":
            return Notification("parked", task_id, f"{task_id} is parked. {event.reason}")
        is_done = set(self._statuses.values()) <= {"completed", "cancelled"}
        if self.stays and is_done and not self._has_unlisted_tasks and event.status == "completed":
            return Notification("idle", None, "All tasks are finished. The run waits for more.")
        return None

    def _budget_spent(self, text: str) -> Notification | None:
        told, self._told_of_budget = self._told_of_budget, True
        return None if told else Notification("budget", None, text)
