"""GitHub issues as tasks."""

from collections.abc import Sequence
from typing import Any

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.github.client import GitHub
from gitteam.team.lifecycle.tasks import add


def import_issues(
    board: Board, github: GitHub, numbers: Sequence[int], labels: Sequence[str]
) -> tuple[list[Task], list[str]]:
    """The tasks that were added, in one commit, and why each of the other issues was not."""
    issues = [github.get(f"issues/{number}") for number in numbers]
    if labels:
        found = github.items("issues", labels=",".join(labels), state="open", direction="asc")
        issues += (issue for issue in found if "pull_request" not in issue)
    imported = {task.closes: task.id for task in board.tasks().values()}
    tasks, skipped = [], []
    for number, issue in {issue["number"]: issue for issue in issues}.items():
        if "pull_request" in issue:
            skipped.append(f"#{number} is a pull request.")
        elif not issue["repository_url"].lower().endswith(f"/{github.repository.lower()}"):
            skipped.append(f"{issue['html_url']} is in another repository.")
        elif issue["state"] != "open":
            skipped.append(f"#{number} is closed.")
        elif number in imported:
            skipped.append(f"#{number} is already the task {imported[number]}.")
        else:
            tasks.append(_task(issue))
    return add(board, tasks, USER), skipped


def _task(issue: dict[str, Any]) -> Task:
    # Anyone can write an issue, so a person has to approve it.
    return Task(
        id=f"gh-{issue['number']}",
        title=issue["title"],
        body=issue["body"] or "",
        closes=issue["number"],
        approved=False,
    )
