"""Writes the output of `gitteam status`, as plain text or as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from gitteam.config import CONFIG_FILE, USER
from gitteam.text import headline, one_line, plural
from gitteam.ui.formatting import columns, duration
from gitteam.ui.run_view import RunView
from gitteam.ui.team_status import TeamStatus

_MAX_TASKS_PER_STAGE = 12


def status_text(status: TeamStatus, now: float) -> str:
    sections = {
        "Needs you": list(_action_items(status)),
        "Team": columns(list(_members(status, now))),
        "Gate": columns(list(_gate(status, now))),
        "Tasks": columns(list(_tasks(status))),
        "Problems": status.problems,
    }
    blocks = ["\n  ".join([title, *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(["\n".join(_summary(status, now)), *blocks])


def _summary(status: TeamStatus, now: float) -> Iterator[str]:
    view = status.view
    if status.state == "starting":
        yield "A run is starting: it checks the sandbox, and CI on the target."
    elif not view.started:
        yield "No run yet."
    else:
        age = duration(now - (view.finished or view.started).time)
        last_seen = "crashed" if view.finished else "started"
        yield {
            "running": f"Running for {age}",
            "paused": f"Paused, started {age} ago",
            "ended": f"The last run ended {age} ago",
            "crashed": f"Not running; the last run {last_seen} {age} ago",
        }[status.state] + f" · target {view.started.target} · {view.spend_text}"
        if view.started.goal:
            yield f"Goal: {headline(view.started.goal, 200)}"
        if view.finished and view.finished.reason:
            yield view.finished.reason
    if status.advice:
        yield status.advice
    if hint := _batch_hint(view):
        yield hint
    if unread := status.unread.get(USER):
        yield f"You have {plural(unread, 'message')}: `gitteam inbox`."
    if not status.tasks and not status.run:
        yield 'The board is empty. Start with `gitteam run "GOAL"` or `gitteam task add TITLE`.'


def _batch_hint(view: RunView) -> str:
    if view.batchable >= 2:
        queue = f"{view.batchable} changes wait only for CI."
    elif view.most_batchable >= 2:
        queue = f"Up to {view.most_batchable} changes at a time waited only for CI."
    else:
        return ""
    return f"{queue} With `ci_batch = 4` in {CONFIG_FILE}, one CI run tests up to four."


def _action_items(status: TeamStatus) -> Iterator[str]:
    for item in status.action_items.values():
        yield f"{item.title}: {one_line(item.text, 400)}"
        yield "  " + "  or  ".join(item.commands)


def _members(status: TeamStatus, now: float) -> Iterator[Sequence[str]]:
    for member in status.view.members.values() if status.run else ():
        unread = status.unread.get(member.name)
        mail = f", {plural(unread, 'unread message')}" if unread else ""
        step = f"{one_line(member.step, 80)} ({duration(now - member.since)}{mail})"
        yield member.name, member.task_id or "", step


def _gate(status: TeamStatus, now: float) -> Iterator[Sequence[str]]:
    for change in status.view.gate:
        step = f"held: {change.held}" if change.held else f"CI {change.ci}, review {change.review}"
        yield change.task_id, f"{one_line(step, 300)} ({duration(now - change.since)})"
    # A hold outlasts the run or the `gitteam submit` that made it.
    shown = {*(change.task_id for change in status.view.gate), *status.action_items}
    for task in status.tasks.values():
        if task.status == "in_review" and task.reason and task.id not in shown:
            yield task.id, one_line(f"held: {task.reason}", 300)


def _tasks(status: TeamStatus) -> Iterator[Sequence[str]]:
    for stage, tasks in status.by_stage().items():
        is_history = tasks[0].finished
        shown = tasks[-_MAX_TASKS_PER_STAGE:] if is_history else tasks[:_MAX_TASKS_PER_STAGE]
        for task in shown:
            yield stage, task.id, one_line(task.title, 50), status.note(task)
        if more := len(tasks) - len(shown) + status.left_out[stage]:
            yield stage, "…", f"{more} more: gitteam task list", ""


def status_json(status: TeamStatus) -> dict[str, Any]:
    members, items = status.view.members.values(), status.action_items.values()
    return {
        "version": 1,
        "state": status.state,
        "pid": status.run.pid if status.run else None,
        "run": _run_json(status.view),
        "advice": status.advice or _batch_hint(status.view),
        "needs": [_pick(item, "kind", "task_id", "text", "commands") for item in items],
        "members": [_pick(m, "name", "role", "state", "task_id", "step", "since") for m in members],
        "unread": status.unread,
        "gate": [vars(change) for change in status.view.gate],
        "tasks": [
            {
                **_pick(task, "id", "title", "status", "owner", "reason"),
                "stage": status.stage(task),
                "waits_for": status.waits_for(task),
            }
            for task in status.tasks.values()
        ],
        "problems": status.problems,
    }


def _run_json(view: RunView) -> dict[str, Any] | None:
    if not view.started:
        return None
    return {
        "id": view.run_id,
        "goal": view.started.goal,
        "target": view.started.target,
        "started": view.started.time,
        "ended": view.finished.time if view.finished else None,
        "exit_code": view.finished.exit_code if view.finished else None,
        "spent_usd": view.spent_usd,
        "unpriced_tokens": view.unpriced_tokens,
        "budget_usd": view.budget_usd,
    }


def _pick(record: object, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}
