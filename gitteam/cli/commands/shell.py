from typing import Annotated

import typer

from gitteam.cli.options import TeamOption, team_paths
from gitteam.cli.output import warn
from gitteam.errors import GitteamError
from gitteam.git.refs import commit_of


def command(
    task: Annotated[
        str | None, typer.Argument(help="Open this task's workspace instead of CI's.")
    ] = None,
    ci: Annotated[
        bool, typer.Option("--ci", help="Open the task's saved work as CI would see it.")
    ] = False,
    run: Annotated[
        str | None, typer.Option("--command", "-c", help="Run this and exit with its code.")
    ] = None,
    team: TeamOption = "default",
) -> None:
    """Open a shell in the sandbox that CI or a teammate gets.

    Example: gitteam shell -c "make test"
    """
    import asyncio

    from gitteam.board.board import Board
    from gitteam.config import load_config
    from gitteam.workspace.base import Lease
    from gitteam.workspace.shell import run_shell

    paths = team_paths(team)
    repo = paths.repo
    config = load_config(repo.root)
    tip = (config.target and repo.branch_tip(config.target)) or commit_of(repo.git, "HEAD")
    if not tip:
        raise GitteamError("This repository has no commit yet.", "Make a first commit.")
    lease = Lease(purpose="ci", commit=tip)
    if task:
        branch = paths.task_branch(Board(paths).get(task).id)
        if ci:
            lease = Lease(purpose="ci", commit=repo.branch_tip(branch) or tip)
        else:
            lease = Lease(purpose="task", commit=tip, branch=branch)
    raise typer.Exit(asyncio.run(run_shell(paths, config, lease, run, warn)))
