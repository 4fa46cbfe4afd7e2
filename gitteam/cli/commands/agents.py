from dataclasses import asdict
from typing import Annotated

import typer

from gitteam.cli.options import JsonOption
from gitteam.cli.output import show, show_json, warn
from gitteam.git.repo import Repo
from gitteam.roles.explain import explain, summarise
from gitteam.roles.library import load_roles


def command(
    name: Annotated[str | None, typer.Argument(help="A role to explain in full.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the roles, or explain one.

    Example: gitteam agents coder
    """
    roles = load_roles(Repo.discover().root)
    for problem in roles.problems:
        warn(f"warning: {problem}")
    chosen = roles.all() if name is None else [roles.get(name)]
    if as_json:
        show_json([asdict(role) for role in chosen])
    else:
        show(summarise(chosen) if name is None else explain(chosen[0]))
