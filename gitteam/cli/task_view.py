"""Tasks as the `task` commands print them."""

import textwrap
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from gitteam.board.graph import blockers
from gitteam.board.task import Task
from gitteam.text import one_line

_LISTED = ("id", "title", "status", "owner", "type", "role", "after", "approved", "reason")


def summary(task: Task, tasks: Mapping[str, Task]) -> dict[str, Any]:
    return {name: getattr(task, name) for name in _LISTED} | {"blocked_by": _waits(task, tasks)}


def record(task: Task, tasks: Mapping[str, Task]) -> dict[str, Any]:
    values = asdict(task) | {"blocked_by": _waits(task, tasks)}
    del values["seals"]
    return values


def table(shown: list[Task], tasks: Mapping[str, Task]) -> str:
    rows = [("ID", "STATUS", "OWNER", "TITLE")]
    for task in shown:
        title = one_line(task.title) + (f"  ({note})" if (note := _note(task, tasks)) else "")
        rows.append((task.id, task.status, one_line(task.owner or "-"), title))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    return "\n".join("  ".join([*map(str.ljust, row, widths), row[3]]) for row in rows)


def page(task: Task, tasks: Mapping[str, Task]) -> str:
    note = _note(task, tasks)
    landed = task.landing if task.status == "completed" else None
    facts = {
        "Status": task.status + (f" ({note})" if note else ""),
        "Owner": task.owner,
        "Type": task.type + ", plan first" * task.plan_first,
        "Role": task.role,
        "Assignee": task.assignee,
        "After": ", ".join(task.after),
        "Lands with": task.land_with,
        "Parent": task.parent,
        "Subtasks": ", ".join(task.children),
        "Scope": ", ".join(task.scope) + " (strict)" * task.strict_scope,
        "Closes": task.closes and f"#{task.closes}",
        "Rounds": task.rounds,
        "Landed": landed and f"{landed.commit[:12]} on {landed.target}",
    }
    sections = {
        "Acceptance criteria": "\n".join(f"- {criterion}" for criterion in task.acceptance),
        "Reason": task.reason,
        "Waits for a decision": task.decision.text
        if task.decision and task.awaits_decision
        else "",
        "Feedback": task.feedback,
        "Report" if task.type == "research" else "Summary": task.summary,
    }
    parts = [
        f"{task.id}  {task.title}",
        "\n".join(f"{label + ':':<12}{value}" for label, value in facts.items() if value),
        task.body,
        *(f"{label}:\n{textwrap.indent(text, '  ')}" for label, text in sections.items() if text),
    ]
    return "\n\n".join(filter(None, parts))


def _waits(task: Task, tasks: Mapping[str, Task]) -> list[str]:
    return blockers(task, tasks) if task.status == "pending" else []


def _note(task: Task, tasks: Mapping[str, Task]) -> str:
    if task.finished:
        return ""
    notes = [one_line(task.reason, 60)]
    if waiting := _waits(task, tasks):
        notes.append(f"waits for {', '.join(waiting)}")
    if not task.approved and task.status == "pending":
        notes.append("needs approval")
    return "; ".join(filter(None, notes))
