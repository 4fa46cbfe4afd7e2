from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.cli.output import show
from gitteam.paths import DEFAULT_TEAM
from gitteam.text import plural


def command(
    days: Annotated[float, typer.Option(min=0, help="Keep CI logs younger than this.")] = 14,
    team: options.TeamOption = DEFAULT_TEAM,
) -> None:
    """Remove idle workspaces and old CI logs. Unsaved work goes to its branch first.

    Example: gitteam clean
    """
    from gitteam.team.user.clean import clean

    cleaning = clean(options.team_paths(team), days)
    for workspace in cleaning.workspaces:
        if workspace.saved_to:
            show(f"Saved unsaved work to the branch {workspace.saved_to}.")
        if workspace.kept_because:
            show(f"Kept {workspace.folder}: {workspace.kept_because}")
    removed = sum(not workspace.kept_because for workspace in cleaning.workspaces)
    show(f"Removed {plural(removed, 'idle workspace')} and {plural(len(cleaning.logs), 'CI log')}.")
