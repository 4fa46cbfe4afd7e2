from dataclasses import asdict
from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.cli.output import show, show_json, warn
from gitteam.paths import DEFAULT_TEAM
from gitteam.text import plural


def command(
    goal: Annotated[str, typer.Argument(help="What to build.")],
    budget: options.BudgetOption = None,
    ci: options.CIOption = None,
    target: options.TargetOption = None,
    sandbox: options.SandboxOption = None,
    model: options.ModelOption = None,
    agent: options.AgentOption = None,
    template: options.TemplateOption = None,
    team: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Only plan a goal, with a rough cost and how many teammates it is worth.

    Example: gitteam plan "add CSV export and a --since filter"
    """
    from gitteam.api import Team
    from gitteam.cli.approval import plan_lines
    from gitteam.cli.running import run_with_view
    from gitteam.team.user.estimate import estimate
    from gitteam.ui.formatting import dollars

    crew = Team(
        name=team,
        template=template,
        budget_usd=budget,
        ci=ci,
        target=target,
        sandbox=sandbox,
        model=model,
        agent=agent,
    )
    result = run_with_view(crew.events, crew.run(goal, plan_only=True))
    tasks = [item.task for item in result.remaining]
    rough = estimate(crew.paths, crew.config, crew.board.tasks())
    if result.exit_code:
        warn(result.reason)
    elif as_json:
        shown = ("id", "title", "body", "acceptance", "type", "after", "role", "scope")
        listed = [{name: getattr(task, name) for name in shown} for task in tasks]
        show_json({"summary": result.lead_says, "tasks": listed, "estimate": asdict(rough)})
    else:
        show("\n".join([result.lead_says, "", *plan_lines(tasks), ""]))
        price = "unknown" if rough.cost_usd is None else f"roughly {dollars(rough.cost_usd)}"
        show(f"Planning cost {dollars(result.cost_usd)}.")
        if tasks:
            show(f"The work: {price} ({rough.basis}).")
            show(f"It is worth {plural(rough.teammates, 'teammate')}.")
            show("Change a task with `gitteam task edit ID`; start with `gitteam run`.")
    raise typer.Exit(result.exit_code)
