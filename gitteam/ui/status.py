"""The situation for `gitteam status`: as plain text, and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from gitteam.config import USER
from gitteam.text import one_line, plural
from gitteam.ui.formatting import columns, duration, spend
from gitteam.ui.team_status import TeamStatus

_MOST_TASKS_PER_STAGE = 12


def status_text(situation: TeamStatus, now: float) -> str:
    sections = {
        "": _run(situation, now),
        "Needs you": _needs(situation),
        "Team": columns(list(_members(situation, now))),
        "Gate": columns(list(_gate(situation, now))),
        "Tasks": columns(list(_tasks(situation))),
        "Broken task files": situation.problems,
    }
    blocks = [
        "\n  ".join([title, *lines]) if title else "\n".join(lines)
        for title, section in sections.items()
        if (lines := list(section))
    ]
    return "\n\n".join(blocks)


def _run(situation: TeamStatus, now: float) -> Iterator[str]:
    picture = situation.picture
    if situation.state == "starting":
        yield "A run is starting: it checks the sandbox, and CI on the target."
    elif not picture.started:
        yield "No run yet."
    else:
        age = duration(now - (picture.finished or picture.started).time)
        yield {
            "running": f"Running for {age}",
            "paused": f"Paused, started {age} ago",
            "ended": f"The last run ended {age} ago",
            "crashed": f"Not running; the last run started {age} ago",
        }[situation.state] + f" · target {picture.started.target} · {spend(picture)}"
        if picture.started.goal:
            yield f"Goal: {one_line(picture.started.goal, 200)}"
        if picture.finished and picture.finished.reason:
            yield picture.finished.reason
    if situation.advice:
        yield situation.advice
    if unread := situation.unread.get(USER):
        yield f"You have {plural(unread, 'message')}: `gitteam inbox`."
    if not situation.tasks and not situation.run:
        yield 'The board is empty. Start with `gitteam run "GOAL"` or `gitteam task add TITLE`.'


def _needs(situation: TeamStatus) -> Iterator[str]:
    for need in situation.needs:
        yield f"{need.headline}: {one_line(need.text, 400)}"
        yield "  " + "  or  ".join(need.commands)


def _members(situation: TeamStatus, now: float) -> Iterator[Sequence[str]]:
    for member in situation.picture.members.values() if situation.run else ():
        unread = situation.unread.get(member.name)
        mail = f", {plural(unread, 'unread message')}" if unread else ""
        step = f"{one_line(member.step, 80)} ({duration(now - member.since)}{mail})"
        yield member.name, member.task_id or "", step


def _gate(situation: TeamStatus, now: float) -> Iterator[Sequence[str]]:
    for change in situation.picture.gate:
        step = f"held: {change.held}" if change.held else f"CI {change.ci}, review {change.review}"
        yield change.task_id, f"{one_line(step, 300)} ({duration(now - change.since)})"


def _tasks(situation: TeamStatus) -> Iterator[Sequence[str]]:
    for stage, tasks in situation.by_stage().items():
        for task in tasks[:_MOST_TASKS_PER_STAGE]:
            yield stage, task.id, one_line(task.title, 50), situation.note(task)
        if more := len(tasks[_MOST_TASKS_PER_STAGE:]):
            yield stage, "…", f"{more} more: gitteam task list", ""


def status_json(situation: TeamStatus) -> dict[str, Any]:
    picture = situation.picture
    return {
        "version": 1,
        "state": situation.state,
        "pid": situation.run and situation.run.pid,
        "run": picture.started
        and {
            "id": picture.run,
            "goal": picture.started.goal,
            "target": picture.started.target,
            "started": picture.started.time,
            "ended": picture.finished and picture.finished.time,
            "exit_code": picture.finished and picture.finished.exit_code,
            "spent_usd": picture.spent_usd,
            "budget_usd": picture.budget_usd,
        },
        "advice": situation.advice,
        "needs": [{**vars(need), "commands": need.commands} for need in situation.needs],
        "members": [
            {
                key: getattr(member, key)
                for key in ("name", "role", "state", "task_id", "step", "since")
            }
            for member in picture.members.values()
        ],
        "unread": situation.unread,
        "gate": [vars(change) for change in picture.gate],
        "tasks": [
            {
                **{key: getattr(task, key) for key in ("id", "title", "status", "owner", "reason")},
                "stage": situation.stage(task),
                "waits_for": situation.waits_for(task),
            }
            for task in situation.tasks.values()
        ],
        "problems": situation.problems,
    }
