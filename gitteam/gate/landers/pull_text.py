"""Writes the title and body of the team's pull requests."""

from pathlib import Path

from gitteam.board.task import Landing, Task
from gitteam.gate.message import sanitize
from gitteam.model.ledger import entries_by_task, total_of
from gitteam.records import Record
from gitteam.review.output.markdown import escape_paragraph
from gitteam.text import cost_text, one_line, plural

_MAX_TABLE_LENGTH = 50_000  # A code host may refuse a body of more than 65,536 characters.


def describe(tasks: list[Task], ledger: Path) -> tuple[str, str]:
    """Return the title and the body for these tasks, which are given oldest first."""
    calls = entries_by_task(ledger)
    rows, room = [], _MAX_TABLE_LENGTH
    for task in tasks:
        row = _row(task, calls.get(task.id, []))
        room -= len(row) + 1
        if room >= 0:
            rows.append(row)
    total = total_of([call for task in tasks for call in calls.get(task.id, [])])
    parts = [
        "Each of these changes passed CI and a review before gitteam pushed it.",
        "\n".join(["| Task | CI | Verdict | Cost |", "|---|---|---|--:|", *rows]),
        f"And {len(tasks) - len(rows)} more: see the commits." if len(rows) < len(tasks) else "",
        f"{plural(len(tasks), 'task')}, {cost_text(*total)} in model calls.",
        # A squash-merge may drop the messages of the commits.
        "\n".join(f"Closes #{task.closes}" for task in tasks if task.closes),
    ]
    title = one_line(sanitize(tasks[0].title), 200) if tasks else "Changes by gitteam"
    if len(tasks) > 1:
        title += f", and {len(tasks) - 1} more"
    return title, "\n\n".join(filter(None, parts))


def _row(task: Task, calls: list[Record]) -> str:
    landing = task.landing
    cells = (
        f"`{task.id}` {_cell(task.title)}",
        _cell(_ci_result(landing)) if landing else "",
        _cell(f"{landing.verdict}: {landing.review_summary}") if landing else "",
        cost_text(*total_of(calls)) if calls else "",
    )
    return f"| {' | '.join(cells)} |"


def _ci_result(landing: Landing) -> str:
    outcome = landing.ci_outcome.replace("remembered", "green")
    return f"{outcome}, as part of a batch" if landing.batch_commit else outcome


def _cell(text: str) -> str:
    return escape_paragraph(one_line(sanitize(text), 200)).replace("|", "&#124;")
