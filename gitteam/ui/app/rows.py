"""The header, and the list on the left: what needs the person, the team, the gate and the board."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.text import Text

from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.text import one_line, plural
from gitteam.ui.app.page import HOME, PLAN, SelectedRow
from gitteam.ui.formatting import duration, spend, tone_of
from gitteam.ui.lines import STYLES, member_name, member_step
from gitteam.ui.run_view import GateProgress
from gitteam.ui.team_status import TeamStatus

_METER_CELLS = 10
_MEMBER_MARKS = {"working": ("●", "green"), "waiting": ("◐", "yellow")}
_CHECK_MARKS = {"queued": "·", "running": "…", "green": "✓", "remembered": "✓", "SHIP": "✓"}
_NEED_WORDS = {"question": "asks", "plan": "has a plan", "change": "is held", "parked": "is parked"}


@dataclass(frozen=True)
class Row:
    left: Text = field(default_factory=Text)
    right: Text = field(default_factory=Text)
    selection: SelectedRow | None = None


def header_row(situation: TeamStatus, state: str, project: str, now: float) -> Row:
    picture = situation.picture
    left = Text.assemble(("gitteam", "bold"), f"  {one_line(project, 24)}  ")
    busy = picture.gate or any(member.state == "working" for member in picture.members.values())
    word = {"none": "no run", "running": "running" if busy else "idle"}.get(state, state)
    left.append(word, f"bold {STYLES[tone_of(state)]}")
    if situation.needs:
        left.append(f"  {len(situation.needs)} for you", "bold yellow")
    if not picture.started or state == "starting":
        return Row(left)
    age = f"  {duration(now - picture.started.time)}" if situation.run else ""
    left.append(f"{age}  → {one_line(picture.started.target)}", "dim")
    used = min(picture.spent_usd / picture.budget_usd, 1)
    cells = round(used * _METER_CELLS)
    colour = "green" if used < 0.8 else "yellow" if used < 1 else "red"
    meter = ("━" * cells, colour), ("─" * (_METER_CELLS - cells), "dim")
    return Row(left, Text.assemble(f"{spend(picture)} ", *meter))


def sidebar_rows(situation: TeamStatus, now: float) -> list[Row]:
    """A task stands once: where it needs the person, else in the gate, else under its stage."""
    needs = {need.task_id for need in situation.needs}
    gate = [
        change
        for change in situation.picture.gate
        if change.task_id in situation.tasks and change.task_id not in needs
    ]
    shown = needs | {change.task_id for change in gate}
    sections = {
        "needs you": list(_needs(situation)),
        "team": list(_members(situation, now)),
        "gate": [_change(change, situation.tasks[change.task_id]) for change in gate],
    }
    for stage, tasks in situation.by_stage().items():
        remaining = (task for task in tasks if task.id not in shown)
        sections[stage] = [row for task in remaining for row in _task(task, situation)]
    unread = situation.unread.get(USER)
    rows = [Row(Text("Overview", "bold"), Text(f"{unread} new" if unread else "", "yellow"), HOME)]
    for title, members in sections.items():
        if members:
            style = "bold yellow" if title == "needs you" else "bold dim"
            rows += [Row(), Row(Text(title.upper(), style)), *members]
    return rows if situation.tasks else [*rows, Row(), Row(Text("No tasks yet", "dim"))]


def _needs(situation: TeamStatus) -> Iterator[Row]:
    for need in situation.needs:
        if need.task_id is None:
            tasks = plural(len(situation.planned), "task")
            yield Row(Text("! Approve the plan", "yellow"), Text(tasks, "dim"), PLAN)
        else:
            text = Text(f"! {need.task_id} {_NEED_WORDS[need.kind]}", "yellow")
            text.append(f" {one_line(need.text)}", "dim")
            yield Row(text, selection=SelectedRow("task", need.task_id))


def _members(situation: TeamStatus, now: float) -> Iterator[Row]:
    for name, member in sorted(situation.picture.members.items(), key=_lead_first):
        mark = _MEMBER_MARKS.get(member.state, ("○", "dim"))
        unread = situation.unread.get(name)
        aside = Text(f"✉ {unread} " if unread else "", "yellow")
        if member.state in _MEMBER_MARKS:
            aside.append(duration(now - member.since), "dim")
        left = Text.assemble(
            mark, " ", member_name(member, situation.picture), " ", member_step(member)
        )
        yield Row(left, aside, SelectedRow("member", name))


def _lead_first(item: tuple[str, object]) -> tuple[bool, int, str]:
    return item[0] != "lead", len(item[0]), item[0]


def _change(change: GateProgress, task: Task) -> Row:
    def check(name: str, word: str) -> tuple[str, str]:
        mark = _CHECK_MARKS.get(word, "✓" if word == "flaky" else "✗")
        return f" {name} {mark}", STYLES[tone_of(word)]

    checks = Text.assemble(check("CI", change.ci), " ", check("review", change.review))
    aside = Text("held", "yellow") if change.held else checks
    return Row(_title(task), aside, SelectedRow("task", task.id))


def _title(task: Task) -> Text:
    return Text.assemble((task.id, "cyan"), " ", (one_line(task.title), "dim" * task.finished))


def _task(task: Task, situation: TeamStatus) -> Iterator[Row]:
    selection = SelectedRow("task", task.id)
    title, note = _title(task), Text(one_line(situation.note(task)), "dim")
    if situation.waits_for(task):
        yield Row(title, selection=selection)
        yield Row(Text("  ") + note, selection=selection)
    else:
        yield Row(title, Text() if task.finished else note, selection)
