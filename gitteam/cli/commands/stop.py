from gitteam.cli.decisions import give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """End the run and save all work; `gitteam run` carries on.

    Example: gitteam stop
    """
    give(lambda orders: orders.stop(), team, as_json)
