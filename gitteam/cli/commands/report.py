from pathlib import Path
from typing import Annotated

import typer

from gitteam.cli.decisions import LastOption
from gitteam.cli.options import TeamOption, team_paths
from gitteam.cli.output import show
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM


def command(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Where to write it. [default: beside the team's logs, in the git directory]",
        ),
    ] = None,
    last: LastOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Write the team's work as one HTML page, and print its path.

    Example: gitteam report --output report.html
    """
    from gitteam.storage import private_dir
    from gitteam.ui.report.page import render_report

    paths = team_paths(team)
    page = render_report(paths, last=last)
    output = output or private_dir(paths.state) / "report.html"
    try:
        output.write_text(page, "utf-8")
    except OSError as error:
        raise GitteamError(
            f"Cannot write {output}: {error.strerror}.", "Name a file in a folder that exists."
        ) from None
    show(str(output))
