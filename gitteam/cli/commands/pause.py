from gitteam.cli.decisions import give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Pause the run: no model is called and nothing lands.

    Example: gitteam pause
    """
    give(lambda orders: orders.pause(), team, as_json)
