"""Builds the header and the rows of the sidebar: action items, members, the gate and the tasks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rich.console import Console, ConsoleOptions
from rich.text import Text

from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.text import one_line, plural
from gitteam.ui.formatting import duration, member_sort_key, style_of
from gitteam.ui.run_view import GateProgress
from gitteam.ui.team_status import TeamStatus

_METER_CELLS = 10
_MEMBER_MARKS = {"working": ("●", "green"), "waiting": ("◐", "yellow")}
_CHECK_MARKS = {"queued": "·", "running": "…"}
_PASSED = ("green", "remembered", "flaky", "SHIP")
_ITEM_VERBS = {
    "question": "asks",
    "plan": "has a plan",
    "change": "is held",
    "parked": "is parked",
    "checkout": "waits for your edit",
}


class SelectedRow(NamedTuple):
    kind: Literal["home", "plan", "member", "task", "request"]
    name: str = ""


HOME = SelectedRow("home")
PLAN = SelectedRow("plan")


@dataclass(frozen=True)
class Row:
    left: Text = field(default_factory=Text)
    right: Text = field(default_factory=Text)
    selection: SelectedRow | None = None

    def fitted(self, width: int) -> Text:
        left = self.left.copy()
        left.truncate(max(width - self.right.cell_len - 1, 1), overflow="ellipsis", pad=True)
        return Text.assemble(left, " ", self.right)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield self.fitted(options.max_width)


def header_row(status: TeamStatus, state: str, project: str, now: float) -> Row:
    view = status.view
    left = Text.assemble(("gitteam", "bold"), f"  {one_line(project, 24)}  ")
    busy = view.gate or any(member.state == "working" for member in view.members.values())
    label = {"none": "no run", "running": "running" if busy else "idle"}.get(state, state)
    left.append(label, f"bold {style_of(state)}")
    if status.action_items:
        left.append(f"  {len(status.action_items)} for you", "bold yellow")
    if not view.started or state == "starting":
        return Row(left)
    age = f"  {duration(now - view.started.time)}" if status.run else ""
    left.append(f"{age}  → {one_line(view.started.target)}", "dim")
    used = min(view.spent_usd / view.budget_usd, 1)
    cells = round(used * _METER_CELLS)
    colour = "green" if used < 0.8 else "yellow" if used < 1 else "red"
    meter = ("━" * cells, colour), ("─" * (_METER_CELLS - cells), "dim")
    return Row(left, Text.assemble(f"{view.spend_text} ", *meter))


def sidebar_rows(status: TeamStatus, now: float) -> list[Row]:
    """List each task once: as an action item, or else in the gate, or else under its stage."""
    unlisted = status.tasks.keys() - status.action_items.keys()
    gate = {change.task_id: change for change in status.view.gate if change.task_id in unlisted}
    unlisted -= gate.keys()
    sections = {
        "needs you": list(_action_items(status)),
        "team": list(_members(status, now)),
        "gate": [_task_row(status.tasks[task_id], _checks(gate[task_id])) for task_id in gate],
    }
    for stage, tasks in status.by_stage().items():
        sections[stage] = list(_tasks([task for task in tasks if task.id in unlisted], status))
    unread = status.unread.get(USER)
    rows = [Row(Text("Overview", "bold"), Text(f"{unread} new" if unread else "", "yellow"), HOME)]
    for title, section in sections.items():
        if section:
            style = "bold yellow" if title == "needs you" else "bold dim"
            rows += [Row(), Row(Text(title.upper(), style)), *section]
    return rows if status.tasks else [*rows, Row(), Row(Text("No tasks yet", "dim"))]


def _action_items(status: TeamStatus) -> Iterator[Row]:
    for task_id, item in status.action_items.items():
        if task_id is None:
            tasks = plural(len(status.planned), "task")
            yield Row(Text("! Approve the plan", "yellow"), Text(tasks, "dim"), PLAN)
        elif item.kind == "access":
            yield Row(
                Text(f"! Allow {task_id}?", "yellow"), selection=SelectedRow("request", task_id)
            )
        else:
            text = Text(f"! {task_id} {_ITEM_VERBS[item.kind]}", "yellow")
            text.append(f" {one_line(item.text)}", "dim")
            is_task = task_id in status.tasks  # The lead's question has no task.
            yield Row(text, selection=SelectedRow("task" if is_task else "request", task_id))


def _members(status: TeamStatus, now: float) -> Iterator[Row]:
    for name in sorted(status.view.members, key=member_sort_key):
        member, unread = status.view.members[name], status.unread.get(name)
        mark = _MEMBER_MARKS.get(member.state, ("○", "dim"))
        label = one_line(name), status.view.colour_of(member)
        left = Text.assemble(mark, " ", label, " ", (one_line(member.step), style_of(member.state)))
        right = Text(f"✉ {unread} " if unread else "", "yellow")
        if member.state in _MEMBER_MARKS:
            right.append(duration(now - member.since), "dim")
        yield Row(left, right, SelectedRow("member", name))


def _checks(change: GateProgress) -> Text:
    if change.held:
        return Text("held", "yellow")
    return Text.assemble(_check("CI", change.ci), " ", _check("review", change.review))


def _check(name: str, outcome: str) -> tuple[str, str]:
    mark = "✓" if outcome in _PASSED else _CHECK_MARKS.get(outcome, "✗")
    return f" {name} {mark}", style_of(outcome)


def _tasks(tasks: list[Task], status: TeamStatus) -> Iterator[Row]:
    for task in tasks:
        note = Text(one_line(status.note(task)), "dim")
        if status.waits_for(task):
            yield _task_row(task, Text())
            yield Row(Text("  ") + note, selection=SelectedRow("task", task.id))
        else:
            yield _task_row(task, Text() if task.finished else note)


def _task_row(task: Task, right: Text) -> Row:
    title = one_line(task.title), "dim" if task.finished else ""
    return Row(Text.assemble((task.id, "cyan"), " ", title), right, SelectedRow("task", task.id))
