from dataclasses import asdict
from typing import Annotated

import typer

from gitteam.cli import options
from gitteam.cli.output import show, show_json
from gitteam.errors import ExitCode
from gitteam.git.repo import Repo
from gitteam.text import one_line, plural


def command(
    revisions: Annotated[str, typer.Argument(metavar="[RANGE]", help="Which commits.")] = "HEAD",
    as_json: options.JsonOption = False,
) -> None:
    """Show the tested tree, CI command and verdict of each commit that gitteam landed.

    Example: gitteam verify v1.0..main
    """
    from gitteam.team.user.verify import verify

    results = verify(Repo.discover(), revisions)
    mismatches = sum(bool(result.mismatch) for result in results)
    if as_json:
        show_json([asdict(result) for result in results])
    else:
        for result in results:
            show(f"{result.commit[:12]}  {result.task_id}  {one_line(result.subject)}")
            if proof := result.landing:
                command = one_line(proof.ci_command)
                show(f"  tree {proof.tree[:12]}, `{command}` {proof.ci_outcome}, {proof.verdict}")
            if result.mismatch:
                show(f"  MISMATCH: {result.mismatch}")
        show(f"{plural(len(results), 'landed task')} checked, {mismatches} without matching proof.")
    raise typer.Exit(ExitCode.WORK_REMAINS if mismatches else ExitCode.OK)
