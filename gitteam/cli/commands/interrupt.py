from typing import Annotated

import typer

from gitteam.cli.decisions import MemberArgument, give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    member: MemberArgument,
    text: Annotated[
        str, typer.Argument(help="What it should do instead.", show_default=False)
    ] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Break off a member's present step, and say what to do instead.

    Example: gitteam interrupt coder-1 "skip the slow tests"
    """
    give(lambda orders: orders.interrupt(member, text), team, as_json)
