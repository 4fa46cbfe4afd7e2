"""`gitteam watch`, and `gitteam` with no command."""

from gitteam.cli.options import TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(team: TeamOption = DEFAULT_TEAM) -> None:
    """Show the team's work.

    Example: gitteam watch
    """
    from gitteam.cli.commands import status

    status.command(team=team)


def open_app() -> None:
    command()
