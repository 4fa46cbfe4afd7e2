from typing import Annotated

from gitteam.cli.decisions import DecidedArgument, give, message_option
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    task: DecidedArgument = "",
    message: Annotated[str, message_option("What to change.")] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Reject the lead's plan, a teammate's plan or a held change.

    With a message, its author tries again. Without one, the lead's plan is dropped and a change
    is parked.

    Example: gitteam reject -m "leave the database alone"
    """
    give(lambda orders: orders.reject(task, message), team, as_json)
