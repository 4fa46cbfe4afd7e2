from typing import Annotated

import typer

from gitteam.cli.decisions import give, task_argument
from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption
from gitteam.paths import DEFAULT_TEAM


def command(
    task: Annotated[str, task_argument("The task that asks.")],
    text: Annotated[str, typer.Argument(help="The answer; - reads stdin.")],
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Answer a teammate's question.

    Example: gitteam answer csv "commas, with a header row"
    """
    give(lambda orders: orders.answer(task, text_or_stdin(text)), team, as_json)
