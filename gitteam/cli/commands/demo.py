import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from gitteam.cli.options import SandboxOption
from gitteam.cli.output import show, warn
from gitteam.errors import GitteamError

_SECONDS_PER_REPLY = 0.6
_SCRIPTED = (
    "The model in this demo is scripted: its replies are fixed, and the costs shown are not "
    "charged.\nEverything else is real: the board, worktrees, sandbox, CI and merges."
)
_LIVE = "This demo uses the real model, and spends real money."
_TO_LOOK_AT = {
    "git log --stat": "what landed",
    "git log --oneline gitteam/default/board": "every move of every task",
    "gitteam task list": "the tasks; `task show ID` has the proof of one",
    "gitteam log": "mail, findings, CI runs and conflicts",
    "gitteam report --output report.html": "the whole run as a page",
}


def command(
    directory: Annotated[
        Path | None,
        typer.Option("--directory", help="A new folder for the sample. [default: a temporary one]"),
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Use the real model, for at most $5.")
    ] = False,
    sandbox: SandboxOption = None,
) -> None:
    """Watch a team work on a sample project. It needs no key and no network.

    Example: gitteam demo
    """
    if not shutil.which("git"):  # Importing GitPython would end in a traceback.
        raise GitteamError("git is not installed.", "Install git 2.38 or newer.")

    from gitteam.api import Team
    from gitteam.cli.approval import ApprovalScreen
    from gitteam.cli.running import run_with_view, show_result
    from gitteam.demo.replies import GOAL
    from gitteam.demo.sample import sample, scripted_team

    seconds_per_reply = _SECONDS_PER_REPLY if sys.stderr.isatty() else 0
    with ExitStack() as stack:
        root = stack.enter_context(sample(directory))
        warn(_LIVE if live else _SCRIPTED)
        if live:
            team = Team(root, sandbox=sandbox)
        else:
            team = stack.enter_context(scripted_team(root, seconds_per_reply, sandbox))
        screen = ApprovalScreen(team, ask=False)
        result = run_with_view(screen.events, screen.during(team.run(GOAL)))
    show_result(result, team.config)
    if not live:
        show("The model was scripted, so nothing was charged.")
    show(f"\nThe repository is {root}. To look around:\n  cd {shlex.quote(str(root))}")
    for example, purpose in _TO_LOOK_AT.items():
        show(f"  {example:<42}# {purpose}")
    raise typer.Exit(result.exit_code)
