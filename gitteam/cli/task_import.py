"""Adds tasks from Markdown checklists and GitHub issues, for `gitteam task import`."""

import re
from pathlib import Path

from gitteam.board.board import Board
from gitteam.board.checklist import open_items
from gitteam.board.task import Task
from gitteam.cli.free_text import read_text
from gitteam.cli.output import warn
from gitteam.config import USER, load_config
from gitteam.errors import GitteamError
from gitteam.team.lifecycle.tasks import add


def from_checklists(board: Board, files: list[str]) -> list[Task]:
    tasks = []
    for file in files:
        if not (items := open_items(read_text(Path(file)))):
            raise GitteamError(f"{file} has no open items.", "Write each as a line `- [ ] title`.")
        tasks += items
    return add(board, tasks, USER)


def from_github(board: Board, issues: tuple[str, ...], labels: list[str]) -> list[Task]:
    from gitteam.github.discovery import connect
    from gitteam.github.issues import import_issues

    numbers = []
    for text in issues:
        if not re.fullmatch(r"#?[0-9]{1,10}", text):
            fix = "For a label, use --label NAME."
            raise GitteamError(f"`{text}` is not the number of an issue.", fix)
        numbers.append(int(text.lstrip("#")))
    github = connect(board.paths.repo, load_config(board.paths.repo.root).remote)
    added, skipped = import_issues(board, github, numbers, labels)
    for reason in skipped:
        warn(f"Skipped: {reason}")
    return added
