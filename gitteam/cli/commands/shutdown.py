from typing import Annotated

import typer

from gitteam.cli.decisions import MemberArgument, give
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    member: MemberArgument,
    force: Annotated[bool, typer.Option("--force", help="Stop it now. Its work is saved.")] = False,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Ask a teammate to shut down. It may decline once.

    Example: gitteam shutdown coder-2 --force
    """
    give(lambda orders: orders.dismiss(member) if force else orders.shutdown(member), team, as_json)
