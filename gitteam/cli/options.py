"""Options that many commands share."""

from typing import Annotated, Any

import typer

from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths

TeamOption = Annotated[
    str, typer.Option("--team", envvar="GITTEAM_TEAM", metavar="NAME", help="Which team.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def team_paths(team: str) -> TeamPaths:
    return TeamPaths(Repo.discover(), team)


def _setting(flag: str, metavar: str, help_text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help_text, show_default=False)


CIOption = Annotated[str | None, _setting("--ci", "COMMAND", "The command that must pass.")]
TargetOption = Annotated[str | None, _setting("--target", "BRANCH", "The branch to land on.")]
LandOption = Annotated[str | None, _setting("--land", "HOW", "local, push or pr.")]
SandboxOption = Annotated[
    str | None, _setting("--sandbox", "KIND", "auto, bubblewrap, kernel, docker or none.")
]
BudgetOption = Annotated[float | None, _setting("--budget", "USD", "The most to spend.")]
ModelOption = Annotated[str | None, _setting("--model", "MODEL", "For roles that name none.")]
AgentOption = Annotated[
    str | None,
    _setting("--agent", "AGENT", "builtin, claude-code, codex, gemini, opencode or acp."),
]
TemplateOption = Annotated[
    str | None, _setting("--template", "NAME", "A team file: feature, tests, review or debug.")
]
