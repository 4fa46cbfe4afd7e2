import os
import sys
from functools import partial

import typer

from gitteam.cli.options import TeamOption, team_paths
from gitteam.cli.output import show
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM


def command(team: TeamOption = DEFAULT_TEAM) -> None:
    """Open the terminal app on a run. Leaving does not stop the run.

    Example: gitteam watch --team docs
    """
    if not _has_terminal():
        raise GitteamError(
            "The app needs a terminal.", "Use `gitteam status` or `gitteam log --follow`."
        )
    from gitteam.board.board import Board
    from gitteam.cli.task_editor import edit_task
    from gitteam.ui.app.app import TeamApp

    paths = team_paths(team)
    app = TeamApp(paths, partial(edit_task, Board(paths)))
    if last_word := app.run():
        show(last_word)
    raise typer.Exit(app.return_code or 0)


def open_app(context: typer.Context) -> None:
    """`gitteam` with no command."""
    if _has_terminal():
        command(os.environ.get("GITTEAM_TEAM") or DEFAULT_TEAM)
    else:
        show(context.get_help())


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
