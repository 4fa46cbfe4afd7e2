"""The commands that show what a team is doing and has done."""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from gitteam.board.board import Board
from gitteam.cli import options
from gitteam.cli.options import JsonOption, TeamOption, option, team_paths
from gitteam.cli.output import show, show_json, show_json_or_text, warn
from gitteam.errors import GitteamError
from gitteam.events import to_record
from gitteam.paths import DEFAULT_TEAM
from gitteam.storage import private_dir
from gitteam.ui.cost import CostSummary
from gitteam.ui.formatting import is_important
from gitteam.ui.log import EventFilter, log_line, read_log
from gitteam.ui.status import status_json, status_text
from gitteam.ui.team_status import StatusReader

LastOption = Annotated[bool, Option("--last", help="Include only the latest run.")]


def status(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Show what each member is doing, which tasks are waiting, and what needs you.

    Example: gitteam status --json
    """
    team_status, _ = StatusReader(team_paths(team), with_old_tasks=as_json).read()
    if as_json:
        show_json(status_json(team_status))
    else:
        show(status_text(team_status, time.time()))


def cost(
    last: LastOption = False, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False
) -> None:
    """Show the cost by task, role, model and run, with the cache hit rate.

    Example: gitteam cost --last
    """
    bill = CostSummary(read_log(team_paths(team).events, last=last))
    show_json_or_text(as_json, bill.to_json(), bill.to_text())


def log(
    task: Annotated[str | None, options.task_option("Only this task.")] = None,
    member: Annotated[str | None, options.member_option("Only this member and its mail.")] = None,
    trace: Annotated[str | None, option("ID", "Only this message and its replies.")] = None,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Show every step. A filter or --json implies this.")
    ] = False,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Show the latest run, and wait for new events.")
    ] = False,
    last: LastOption = False,
    team: TeamOption = DEFAULT_TEAM,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object per line.")] = False,
) -> None:
    """Show what has happened, oldest first.

    Example: gitteam log --task csv --follow
    """
    wanted = EventFilter(task, member, trace)
    every_step = verbose or as_json or wanted != EventFilter()
    found = False
    for event in read_log(team_paths(team).events, last=last or follow, follow=follow):
        if wanted.accepts(event) and (every_step or is_important(event)):
            show(json.dumps(to_record(event)) if as_json else log_line(event))
            found = True
    if not found:
        warn("Nothing has happened yet." if wanted == EventFilter() else "No event matches.")


def report(
    output: Annotated[
        Path | None, option("FILE", "By default, a file in the git directory.", "--output", "-o")
    ] = None,
    last: LastOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Write a report of the team's work as one HTML page, and print its path.

    Example: gitteam report --output report.html
    """
    from gitteam.ui.report.page import render_report

    paths = team_paths(team)
    page = render_report(paths, last=last)
    output = output or private_dir(paths.state) / "report.html"
    try:
        output.write_text(page, "utf-8")
    except OSError as error:
        raise GitteamError(
            f"Cannot write {output}: {error.strerror}.", "Name a file in a folder that exists."
        ) from None
    show(str(output))


def watch(team: TeamOption = DEFAULT_TEAM) -> None:
    """Open the terminal app to follow a run. Closing the app does not stop the run.

    Example: gitteam watch --team docs
    """
    if not _has_terminal():
        raise GitteamError(
            "The app needs a terminal.", "Use `gitteam status` or `gitteam log --follow`."
        )
    from gitteam.cli.task_editor import edit_task
    from gitteam.ui.app.app import TeamApp

    paths = team_paths(team)
    app = TeamApp(paths, partial(edit_task, Board(paths)))
    if exit_message := app.run():
        show(exit_message)
    raise Exit(app.return_code or 0)


def watch_or_show_help(context: Context) -> None:
    if _has_terminal():
        watch(os.environ.get("GITTEAM_TEAM") or DEFAULT_TEAM)
    else:
        show(context.get_help())


def _has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
