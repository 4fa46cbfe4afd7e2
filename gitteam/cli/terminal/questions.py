"""Chooses what the run's terminal asks next, and words it."""

import textwrap
from collections.abc import Iterator

from gitteam.config import LEAD
from gitteam.model.budget import says_budget_is_spent
from gitteam.team.state.left_tasks import LeftTasks
from gitteam.text import one_line
from gitteam.ui.app.prompt import InputTarget, target_of, with_slash_commands
from gitteam.ui.team_status import ActionItem, TeamStatus

_MOST_URGENT_FIRST = ("access", "proposal", "question", "plan", "change", "budget", "parked")
_QUESTIONS = {
    "access": "Allow it? [y]es or [n]o",
    "proposal": "Start? [y]es, [n]o, `show [ID]`, `edit ID`, or tell the lead what to change",
    "question": "Type your answer, or /leave it for later",
    "plan": "Approve? [y]es, [n]o, /leave it for later, or say what to change",
    "change": "Land it? [y]es, [n]o, `diff`, /leave it for later, or say what to change",
    "budget": "Go on? Type a higher budget in dollars, or [n]o",
    "parked": "Retry? [y]es, [c]ancel it, [l]eave it, or type a note to retry with",
}


def open_questions(status: TeamStatus, left: LeftTasks, *, plan_approved: bool) -> list[ActionItem]:
    """List what the person can decide at the terminal, the most urgent first."""
    items = [item for item in status.action_items.values() if item.kind in _QUESTIONS]
    if not plan_approved:
        # What an earlier run left open waits until the person has said that this one may start.
        return [item for item in items if item.task_id not in status.tasks]
    undecided = {t.id for t in status.tasks.values() if not t.finished and t not in left}
    items = [
        item for item in items if item.task_id in undecided or item.task_id not in status.tasks
    ]
    view = status.view
    if undecided and view.spent_usd >= view.budget_usd:
        # One higher budget retries all the tasks that money has parked.
        items = [item for item in items if not says_budget_is_spent(item.text)]
        items.append(ActionItem("budget", None, f"The limit is ${view.budget_usd:g}."))
    return sorted(items, key=lambda item: _MOST_URGENT_FIRST.index(item.kind))


def describe_item(item: ActionItem) -> str:
    text = item.text if item.kind in ("question", "plan") else with_slash_commands(item.text)
    return f"{item.title}:\n{textwrap.indent(text.strip(), '  ')}"


def question_about(item: ActionItem) -> str:
    if item.kind == "question" and item.task_id == LEAD:
        return "Type your answer"  # Only a task can be left for later.
    return _QUESTIONS[item.kind]


def needs_you(status: TeamStatus, asked: ActionItem | None) -> Iterator[str]:
    """List what waits, for the panel. Only the question that is being asked shows its text."""
    if asked and asked.kind != "proposal":
        yield f"{asked.title}: {one_line(asked.text, 150)}"
    for item in status.action_items.values():
        if item.kind == "checkout":
            yield from (f"{item.title}: {item.text}", f"  {item.stash_command}")
        elif item != asked and item.kind != "proposal":
            yield item.title


def target_for(item: ActionItem | None, wrote_last: str | None) -> InputTarget:
    """Send plain text to the question, or else to whoever has just written, or else to the lead."""
    if item:
        return target_of(item)
    member = wrote_last or LEAD
    return InputTarget(member, f"Write to {member}, or @NAME TEXT, or /help", member=member)
