"""Adds tasks from Markdown files and GitHub issues, for `gitteam task import`."""

import re
from pathlib import Path

from gitteam.board.board import Board
from gitteam.board.task import Task
from gitteam.cli.free_text import read_text
from gitteam.cli.output import warn
from gitteam.config import USER, load_config
from gitteam.errors import GitteamError
from gitteam.team.lifecycle.tasks import add
from gitteam.team.user.importing.files import read_tasks

_MAX_NOTICES_SHOWN = 100


def from_files(board: Board, sources: list[str]) -> list[Task]:
    paths = [file for source in sources for file in _markdown_files(Path(source))]
    texts = {_name_in(board.paths.repo.root, path): read_text(path) for path in paths}
    found = read_tasks(texts, board.new_id, lambda task_id: board.source(task_id) is not None)
    added = add(board, found.tasks, USER)
    for notice in found.notices[:_MAX_NOTICES_SHOWN]:
        warn(notice)
    if hidden := found.notices[_MAX_NOTICES_SHOWN:]:
        warn(f"{len(hidden):,} more were skipped or dropped.")
    return added


def _markdown_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    if files := sorted(path for path in source.glob("*.md") if path.name.lower() != "readme.md"):
        return files
    raise GitteamError(f"{source} has no Markdown files.", "Name the folder that holds the tasks.")


def _name_in(root: Path, path: Path) -> str:
    """Name a file as a teammate would find it: from the root of the repository."""
    if str(path) == "-":
        return "standard input"
    full = path.resolve()
    return str(full.relative_to(root)) if full.is_relative_to(root) else str(path)


def from_github(board: Board, issues: tuple[str, ...], labels: list[str]) -> list[Task]:
    from gitteam.github.discovery import connect
    from gitteam.github.forge import GitHubForge
    from gitteam.team.run.issues.intake import Intake

    numbers = []
    for text in issues:
        if not re.fullmatch(r"#?[0-9]{1,10}", text):
            fix = "For a label, use --label NAME."
            raise GitteamError(f"`{text}` is not the number of an issue.", fix)
        numbers.append(int(text.lstrip("#")))
    github = connect(board.paths.repo, load_config(board.paths.repo.root).remote)
    return Intake(board, GitHubForge(github), warn).import_issues(numbers, labels)
