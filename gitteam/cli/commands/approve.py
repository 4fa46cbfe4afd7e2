from typing import Annotated

from gitteam.cli.decisions import DecidedArgument, give, message_option
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    task: DecidedArgument = "",
    message: Annotated[str, message_option("A note for the task's teammate.")] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Approve the lead's plan, a teammate's plan or a held change.

    A change still needs green CI and the reviewer's SHIP.

    Example: gitteam approve csv
    """
    give(lambda orders: orders.approve(task, message), team, as_json)
