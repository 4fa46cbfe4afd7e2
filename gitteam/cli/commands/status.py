import time

from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json
from gitteam.paths import DEFAULT_TEAM


def command(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Show who does what, what waits for whom, and what needs you.

    Example: gitteam status --json
    """
    from gitteam.ui.status import status_json, status_text
    from gitteam.ui.team_status import Observer

    situation, _ = Observer(team_paths(team)).look()
    if as_json:
        show_json(status_json(situation))
    else:
        show(status_text(situation, time.time()))
