"""Writes the closing summary of a run, as plain text or as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from gitteam.api import RunResult
from gitteam.board.task import Task
from gitteam.team.run.result import Remaining
from gitteam.text import cost_text
from gitteam.ui.formatting import columns

_MOST_UNMOVED_LISTED = 10


def result_text(result: RunResult) -> str:
    lines = []
    by_place: dict[str, list[tuple[str, str, str]]] = {}
    for task in result.completed:
        if task.landing:
            row = (task.landed_as(task.landing.commit[:8]), task.id, task.title)
            by_place.setdefault(task.describe_landing(task.landing.target), []).append(row)
    for place, rows in by_place.items():
        lines += [f"{place}:", *(f"  {row}" for row in columns(rows))]
    for task in result.completed:
        if not task.landing:
            lines += [f"Report of {task.id}, {task.title}:", _indented(task.summary)]
    lines += _remaining_lines(result.remaining)
    if result.lead_says:
        lines += ["The lead says:", _indented(result.lead_says)]
    if result.reason:
        lines.append(result.reason)
    if not lines:
        lines = ['Nothing to do. Give a goal, as in `gitteam run "add CSV export"`, or add a task.']
    return "\n".join([*lines, f"Cost: {cost_text(result.cost_usd, result.unpriced_tokens)}"])


def _remaining_lines(remaining: Sequence[Remaining]) -> Iterator[str]:
    """List each task that moved, and the first of the others in each status. Count the rest."""
    unmoved: Counter[str] = Counter()
    for item in remaining:
        status = item.task.status.replace("_", " ")
        if not item.moved:
            unmoved[status] += 1
        if item.moved or unmoved[status] <= _MOST_UNMOVED_LISTED:
            yield f"{status.capitalize()}: {item.task.id}  {item.task.title}"
            yield _indented(item.why)
            if item.way_on:
                yield f"  To go on: {item.way_on}"
    left_out = [
        f"{count - _MOST_UNMOVED_LISTED:,} more {status}"
        for status, count in unmoved.items()
        if count > _MOST_UNMOVED_LISTED
    ]
    if left_out:
        yield f"Unchanged by this run: {', '.join(left_out)}. `gitteam task list` shows all."


def _task_json(task: Task) -> dict[str, Any]:
    record: dict[str, Any] = {"id": task.id, "title": task.title}
    if task.pull:
        record["pull_request"] = {"url": task.pull.url, "state": task.pull.state}
    return record


def result_json(result: RunResult) -> dict[str, Any]:
    return {
        "target": result.target,
        "completed": [
            {**_task_json(t), "commit": t.landing.commit if t.landing else None}
            for t in result.completed
        ],
        "remaining": [
            {**_task_json(r.task), "status": r.task.status, "why": r.why} for r in result.remaining
        ],
        "reason": result.reason,
        "lead_says": result.lead_says,
        "cost_usd": result.cost_usd,
        "unpriced_tokens": result.unpriced_tokens,
    }


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines())
