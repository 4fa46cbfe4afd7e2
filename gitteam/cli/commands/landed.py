"""The commands that show a team's work as a diff, and take a run's work back."""

import asyncio
import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, confirm

from gitteam.board.board import Board
from gitteam.cli import options
from gitteam.cli.output import show, show_json_or_text, warn
from gitteam.errors import ExitCode, GitteamError
from gitteam.paths import DEFAULT_TEAM, TeamPaths
from gitteam.secrets import REDACTED
from gitteam.team.state.landed_runs import last_landed_run
from gitteam.team.state.run_info import active_run
from gitteam.team.user.work_diff import WorkDiff
from gitteam.text import headline, one_line, plural

if TYPE_CHECKING:
    from gitteam.team.submissions.undo import Undo


def diff(
    task_id: Annotated[
        str | None, options.task_argument("By default, what the last run landed.", "[ID]")
    ] = None,
    team: options.TeamOption = DEFAULT_TEAM,
) -> None:
    """Show a task's work so far, submitted or not, as a unified diff.

    Example: gitteam diff csv-export
    """
    paths, is_piped = options.team_paths(team), not sys.stdout.isatty()
    board, work = Board(paths), WorkDiff(paths, warn, exact=is_piped)
    patches = work.of_last_run(board) if task_id is None else work.of_task(board.get(task_id))
    is_empty = True
    for patch in patches:
        is_empty = False
        if is_piped:
            sys.stdout.buffer.write(os.fsencode(patch))
            sys.stdout.buffer.flush()
        else:
            show(patch.removesuffix("\n"))
    if is_empty:
        warn("It changes no file.")


def undo(
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the commits.")] = False,
    land: options.LandOption = None,
    ci: options.CIOption = None,
    sandbox: options.SandboxOption = None,
    agent: options.AgentOption = None,
    team_name: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Take back what the last run landed, through the gate. Your own commits stay.

    Example: gitteam undo
    """
    from gitteam.api import Team
    from gitteam.cli.commands.changes import show_outcome_and_exit
    from gitteam.cli.running import run_with_view

    given = {"land": land, "ci": ci, "sandbox": sandbox, "agent": agent}
    settings = _options_of_last_run(options.team_paths(team_name))
    settings |= {key: value for key, value in given.items() if value is not None}
    team = Team(name=team_name, **settings)
    planned = asyncio.run(team.plan_undo())
    if dry_run or not planned.commits:
        commits = [landing.commit for landing in planned.commits]
        record = {"run": planned.run.started.run, "commits": commits}
        show_json_or_text(as_json, record, _describe(planned))
        return
    warn(_describe(planned))
    if not (yes or sys.stdin.isatty()):
        raise GitteamError("There is no terminal on which to ask.", "Pass --yes to undo them.")
    if not (yes or confirm("Undo them?", err=True)):
        warn("Nothing was undone.")
        raise Exit(ExitCode.WORK_REMAINS)
    task, outcome = run_with_view(team.events, team.undo(planned))
    show_outcome_and_exit(task, outcome, as_json)


def _options_of_last_run(paths: TeamPaths) -> dict[str, Any]:
    """The undo is tested and landed as the run's changes were."""
    started, active = last_landed_run(paths, Board(paths)).started, active_run(paths)
    usable = {key: value for key, value in started.options.items() if REDACTED not in value}
    # Going without a sandbox is a choice for one run, which ends with it.
    if usable.get("sandbox") == "none" and not (active and active.id == started.run):
        del usable["sandbox"]
    return usable


def _describe(planned: "Undo") -> str:
    run = planned.run
    name = f"Run {run.started.run}"
    if run.started.goal:
        name += f' ("{headline(run.started.goal, 60)}")'
    if not planned.commits:
        return f"{name} is already undone."
    lines = [] if run.is_latest else ["The latest run has landed nothing."]
    lines.append(f"{name} has {plural(len(planned.commits), 'commit')} to undo on {run.target}:")
    for landing, task in planned.commits.items():
        lines.append(f"  {landing.commit[:8]}  {task.id}  {one_line(task.title)}")
    return "\n".join(lines)
