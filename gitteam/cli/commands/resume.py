from gitteam.cli.decisions import give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Let a paused run go on.

    Example: gitteam resume
    """
    give(lambda orders: orders.resume(), team, as_json)
