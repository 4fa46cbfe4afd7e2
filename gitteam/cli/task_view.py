"""Formats tasks for `gitteam task list` and `gitteam task show`."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from gitteam.board.graph import blockers
from gitteam.board.remarks import Remark
from gitteam.board.task import Task
from gitteam.text import one_line

_SUMMARY_FIELDS = ("id", "title", "status", "owner", "type", "role", "after", "approved", "reason")
_LONGEST_REMARK = 200


def summary(task: Task, tasks: Mapping[str, Task]) -> dict[str, Any]:
    values = {name: getattr(task, name) for name in _SUMMARY_FIELDS}
    return values | {"blocked_by": _blocked_by(task, tasks)}


def record(task: Task, tasks: Mapping[str, Task]) -> dict[str, Any]:
    values = {name: value for name, value in asdict(task).items() if name != "seals"}
    return values | {"blocked_by": _blocked_by(task, tasks)}


def table(shown: list[Task], tasks: Mapping[str, Task]) -> str:
    rows = [("ID", "STATUS", "OWNER", "TITLE")]
    for task in shown:
        note = _note(task, tasks)
        title = one_line(task.title) + (f"  ({note})" if note else "")
        rows.append((task.id, task.status, one_line(task.owner or "-"), title))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    return "\n".join("  ".join([*map(str.ljust, row, widths), row[3]]) for row in rows)


def page(task: Task, tasks: Mapping[str, Task]) -> str:
    note = _note(task, tasks)
    landed = task.landing if task.status == "completed" and not task.unmerged_in else None
    decision = task.decision if task.awaits_decision else None
    fields = {
        "Status": task.status + (f" ({note})" if note else ""),
        "Owner": task.owner,
        "Type": task.type + (", plan first" if task.plan_first else ""),
        "Role": task.role,
        "Assignee": task.assignee,
        "After": ", ".join(task.after),
        "Runs": task.condition_text,
        "Outcome": task.outcome,
        "Lenses": ", ".join(task.lenses),
        "Lands with": task.land_with,
        "Parent": task.parent,
        "Subtasks": ", ".join(task.children),
        "Scope": ", ".join(task.scope) + (" (strict)" if task.strict_scope else ""),
        "Closes": f"#{task.closes}" if task.closes else "",
        "Rounds": task.rounds,
        "Pushed to": task.unmerged_in,
        "Landed": f"{task.landed_as(landed.commit[:12])} on {landed.target}" if landed else "",
    }
    sections = {
        "Acceptance criteria": "\n".join(f"- {criterion}" for criterion in task.acceptance),
        "Reason": task.reason,
        "Waits for a decision": decision.text if decision else "",
        "Feedback": task.feedback,
        "Report" if task.type == "research" else "Summary": task.summary,
        "Reply to the reviewer": task.answer,
        "The reviewer ran": "\n".join(task.landing.review_commands) if task.landing else "",
    }
    parts = [
        f"{task.id}  {task.title}",
        "\n".join(f"{label + ':':<12}{value}" for label, value in fields.items() if value),
        task.body,
        *(f"{label}:\n{textwrap.indent(text, '  ')}" for label, text in sections.items() if text),
    ]
    return "\n\n".join(filter(None, parts))


def remark_lists(own: Sequence[Remark], unsealed: Sequence[Remark]) -> str:
    """List remarks in short, to follow a task's page."""
    headings = {"Remarks": own, "Remarks from elsewhere, which no model here gets": unsealed}
    lines = []
    for heading, remarks in headings.items():
        if remarks:
            lines.append(f"\n\n{heading}:")
        for remark in remarks:
            text = one_line(remark.text or remark.about, _LONGEST_REMARK)
            lines.append(f"\n  {remark.kind.replace('_', ' ')} ({one_line(remark.author)}): {text}")
    return "".join(lines)


def _blocked_by(task: Task, tasks: Mapping[str, Task]) -> list[str]:
    return blockers(task, tasks) if task.status == "pending" else []


def _note(task: Task, tasks: Mapping[str, Task]) -> str:
    if task.finished:
        return "pushed, not merged" if task.unmerged_in else ""
    notes = [one_line(task.reason, 60)]
    if waiting := _blocked_by(task, tasks):
        notes.append(f"waits for {', '.join(waiting)}")
    if not task.approved and task.status == "pending":
        notes.append("needs approval")
    return "; ".join(filter(None, notes))
