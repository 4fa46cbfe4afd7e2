from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.paths import DEFAULT_TEAM


def command(
    task_id: Annotated[str, typer.Argument(metavar="ID", help="A task that has landed.")],
    target: options.TargetOption = None,
    ci: options.CIOption = None,
    sandbox: options.SandboxOption = None,
    team: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Take a landed task back out, through the gate.

    Example: gitteam revert csv-export
    """
    from gitteam.api import Team
    from gitteam.cli.running import finish_submission, run_with_view

    crew = Team(name=team, target=target, ci=ci, sandbox=sandbox)
    finish_submission(*run_with_view(crew.events, crew.revert(task_id)), crew.config, as_json)
