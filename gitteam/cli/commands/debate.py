from dataclasses import asdict
from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.cli.output import show, show_json
from gitteam.errors import ExitCode


def command(
    question: Annotated[str, typer.Argument(help="A fault, a design choice or a spec to probe.")],
    agents: Annotated[
        int, typer.Option("--agents", "-n", min=2, max=12, help="How many debate.")
    ] = 3,
    rounds: Annotated[int, typer.Option(min=1, max=10, help="How often each speaks.")] = 3,
    role: Annotated[str, typer.Option(help="The debaters' role.")] = "general-purpose",
    budget: options.BudgetOption = None,
    model: options.ModelOption = None,
    sandbox: options.SandboxOption = None,
    team: options.TeamOption = "debate",
    as_json: options.JsonOption = False,
) -> None:
    """Have agents test rival hypotheses and challenge each other. Nothing lands.

    Example: gitteam debate "why does the app exit after one message?" -n 5
    """
    from gitteam.api import Team
    from gitteam.cli.running import run_with_view
    from gitteam.ui.formatting import dollars

    crew = Team(name=team, budget_usd=budget, model=model, sandbox=sandbox)
    debate = run_with_view(crew.events, crew.debate(question, agents, rounds, role))
    if as_json:
        show_json(asdict(debate))
    else:
        unruled = "The lead gave no ruling. Each standing is its own debater's."
        sections = {
            standing.capitalize(): [
                f"- {held.text}\n  Evidence: {held.evidence}"
                for held in debate.hypotheses
                if held.standing == standing
            ]
            for standing in ("survived", "refuted", "undecided")
        }
        sections["Dissent"] = [
            f"- {h.debater}: {h.dissent}" for h in debate.hypotheses if h.dissent
        ]
        show(f"# {question}\n\n{debate.conclusion or unruled}")
        for heading, items in sections.items():
            if items:
                show("\n".join([f"\n## {heading}\n", *items]))
        show(f"\nCost: {dollars(debate.cost_usd)}")
    raise typer.Exit(ExitCode.WORK_REMAINS if debate.conclusion is None else ExitCode.OK)
