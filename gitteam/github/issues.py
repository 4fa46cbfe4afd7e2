"""Imports GitHub issues as tasks."""

from collections.abc import Sequence

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.config import USER
from gitteam.github.client import GitHub
from gitteam.team.lifecycle.tasks import add


def import_issues(
    board: Board, github: GitHub, numbers: Sequence[int], labels: Sequence[str]
) -> tuple[list[Task], list[str]]:
    """Add the issues in one commit. Return the new tasks, and a reason for each skipped issue."""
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
            title, body = issue["title"], issue["body"] or ""
            # Anyone can write an issue, so a person has to approve it.
            task = Task(id=f"gh-{number}", title=title, body=body, closes=number, approved=False)
            tasks.append(task)
    return add(board, tasks, USER), skipped
