from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.paths import DEFAULT_TEAM


def command(
    branch: Annotated[str | None, typer.Argument(help="By default, the one checked out.")] = None,
    target: options.TargetOption = None,
    land: options.LandOption = None,
    ci: options.CIOption = None,
    sandbox: options.SandboxOption = None,
    agent: options.AgentOption = None,
    budget: options.BudgetOption = None,
    team: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Send a branch, or a task's worktree, through CI and review, and land it.

    Example: gitteam submit my-feature
    """
    from gitteam.api import Team
    from gitteam.cli.running import finish_submission, run_with_view

    crew = Team(
        name=team, target=target, land=land, ci=ci, sandbox=sandbox, agent=agent, budget_usd=budget
    )
    finish_submission(*run_with_view(crew.events, crew.submit(branch)), crew.config, as_json)
