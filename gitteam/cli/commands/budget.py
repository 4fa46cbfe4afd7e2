from typing import Annotated

import typer

from gitteam.cli.decisions import give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    usd: Annotated[str, typer.Argument(help="The new total, in dollars.")],
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Change the budget of the active run.

    Tasks that it parked for want of money go on.

    Example: gitteam budget 40
    """
    give(lambda orders: orders.budget(usd), team, as_json)
