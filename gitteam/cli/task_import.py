"""The sources of `gitteam task import`."""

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


def from_github(board: Board, issues: list[str], labels: list[str]) -> list[Task]:
    from gitteam.github.discovery import connect
    from gitteam.github.issues import import_issues

    numbers = [_number(word) for word in " ".join(issues).replace(",", " ").split()]
    repo = board.paths.repo
    github = connect(repo, load_config(repo.root).remote)
    added, skipped = import_issues(board, github, numbers, labels)
    for reason in skipped:
        warn(f"Skipped: {reason}")
    return added


def _number(word: str) -> int:
    if not re.fullmatch(r"#?[0-9]{1,10}", word):
        raise GitteamError(
            f"`{word}` is not the number of an issue.", "For a label, use --label NAME."
        )
    return int(word.lstrip("#"))
