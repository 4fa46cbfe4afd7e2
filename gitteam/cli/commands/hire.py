from typing import Annotated

import typer

from gitteam.cli.decisions import give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    role: Annotated[
        str, typer.Argument(help="Its role; `gitteam agents` lists them.", show_default=False)
    ] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Add a teammate to the active run.

    Example: gitteam hire coder
    """
    give(lambda orders: orders.hire(role), team, as_json)
