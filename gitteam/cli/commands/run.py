import sys
from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM


def command(
    goal: Annotated[str | None, typer.Argument(help="What to build; the lead plans it.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Start without asking.")] = False,
    teammates: Annotated[
        int | None, typer.Option(metavar="N", help="How many work at once.")
    ] = None,
    budget: options.BudgetOption = None,
    ci: options.CIOption = None,
    setup: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="What prepares a workspace.")
    ] = None,
    fix_ci: Annotated[
        bool, typer.Option("--fix-ci", help="CI is red, and mending it is the job.")
    ] = False,
    target: options.TargetOption = None,
    land: options.LandOption = None,
    sandbox: options.SandboxOption = None,
    model: options.ModelOption = None,
    review_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="For reviewers.")
    ] = None,
    agent: options.AgentOption = None,
    template: options.TemplateOption = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run workspaces and CI on a Ray cluster.")
    ] = None,
    attended: Annotated[
        bool, typer.Option("--attended", help="Wait for decisions made from another terminal.")
    ] = False,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running when nothing can move.")
    ] = False,
    team: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Plan a goal, if there is one, and work the board until nothing can move.

    Example: gitteam run "add CSV export and a --since filter"
    """
    from gitteam.api import Team
    from gitteam.cli.approval import ApprovalScreen
    from gitteam.cli.running import run_with_view, show_result

    crew = Team(
        name=team,
        template=template,
        teammates=teammates,
        budget_usd=budget,
        ci=ci,
        setup=setup,
        target=target,
        land=land,
        sandbox=sandbox,
        model=model,
        review_model=review_model,
        agent=agent,
        cluster=cluster,
    )
    asks = not yes and sys.stdin.isatty()
    if not (yes or asks or attended):
        raise GitteamError(
            "There is no terminal on which to ask for approval.", "Pass --yes to run unattended."
        )
    run = crew.run(goal, approve=yes, attended=attended or asks, stay=stay, fix_ci=fix_ci)
    screen = ApprovalScreen(crew, ask=asks)
    result = run_with_view(screen.events, screen.during(run))
    show_result(result, crew.config, as_json)
    raise typer.Exit(result.exit_code)
