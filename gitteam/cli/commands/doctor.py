from dataclasses import asdict
from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.cli.output import show, show_json
from gitteam.errors import ExitCode
from gitteam.paths import DEFAULT_TEAM


def command(
    skip_ci: Annotated[
        bool, typer.Option("--skip-ci", help="Do not run CI on the target.")
    ] = False,
    team: options.TeamOption = DEFAULT_TEAM,
    as_json: options.JsonOption = False,
) -> None:
    """Check git, sandbox, credentials, CI and state, and give the fix for each problem.

    Example: gitteam doctor
    """
    import asyncio

    from gitteam.api import Team

    checks = asyncio.run(Team(name=team).diagnose(run_ci=not skip_ci))
    if as_json:
        show_json([asdict(check) for check in checks])
    else:
        for check in checks:
            text = check.text + (f"\nFix: {check.fix}" if check.fix else "")
            label = f"{'ok' if check.ok else 'FAIL':<5}{check.name:<13}"
            show(label + text.replace("\n", "\n" + " " * len(label)))
    raise typer.Exit(ExitCode.OK if all(check.ok for check in checks) else ExitCode.BAD_USAGE)
