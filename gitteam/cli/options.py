"""Options that many commands share."""

from typing import Annotated

import typer

from gitteam.git import Repo
from gitteam.paths import TeamPaths

TeamOption = Annotated[
    str, typer.Option("--team", envvar="GITTEAM_TEAM", metavar="NAME", help="Which team.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def team_paths(team: str) -> TeamPaths:
    return TeamPaths(Repo.discover(), team)
