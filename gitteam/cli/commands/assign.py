from typing import Annotated

import typer

from gitteam.cli.decisions import complete_member, give, task_argument
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    task: Annotated[str, task_argument("The task.")],
    to: Annotated[
        str, typer.Argument(help="A teammate or a role.", autocompletion=complete_member)
    ],
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Give a task to a teammate or a role, with the work done so far.

    Example: gitteam assign csv coder-2
    """
    give(lambda orders: orders.assign(task, to), team, as_json)
