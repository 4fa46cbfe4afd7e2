import json
from typing import Annotated

import typer

from gitteam.cli.decisions import LastOption, complete_member, complete_task
from gitteam.cli.options import TeamOption, team_paths
from gitteam.cli.output import show, warn
from gitteam.paths import DEFAULT_TEAM


def command(
    task: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Only this task.", autocompletion=complete_task),
    ] = None,
    member: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Only this member, and mail to it.", autocompletion=complete_member
        ),
    ] = None,
    trace: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this message and its replies.")
    ] = None,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", "-v", help="Every step too. A filter or --json implies it."),
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Show the latest run, and wait for more.")
    ] = False,
    last: LastOption = False,
    team: TeamOption = DEFAULT_TEAM,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Show what has happened, oldest first.

    Example: gitteam log --task csv --follow
    """
    from gitteam.events import to_record
    from gitteam.ui.formatting import is_headline
    from gitteam.ui.log import Filter, log_line, read_log

    wanted = Filter(task, member, trace)
    every_step = verbose or as_json or wanted != Filter()
    found = False
    for event in read_log(team_paths(team).events, last=last or follow, follow=follow):
        if wanted.accepts(event) and (every_step or is_headline(event)):
            show(json.dumps(to_record(event)) if as_json else log_line(event))
            found = True
    if not found:
        warn("Nothing has happened yet." if wanted == Filter() else "No event matches.")
