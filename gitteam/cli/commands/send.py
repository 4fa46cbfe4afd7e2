"""`gitteam send`."""

from typing import Annotated, Any

import typer

from gitteam.cli.decisions import complete_member, complete_task
from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.options import TeamOption, team_paths
from gitteam.cli.output import show
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM, TeamPaths

EVERYONE = "all"


def command(
    to: Annotated[
        str,
        typer.Argument(
            help="lead, user, a teammate such as coder-1, or all.", autocompletion=complete_member
        ),
    ],
    text: Annotated[str, typer.Argument(help="The message; - reads stdin.")],
    task_id: Annotated[
        str | None,
        typer.Option(
            "--task",
            metavar="ID",
            help="Deliver it to this task, and hold its landing.",
            autocompletion=complete_task,
        ),
    ] = None,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Mail a member of the team, during a run or before it.

    Example: gitteam send coder-1 "use the csv module" --task csv
    """
    from gitteam.cli.mail import mailbox_for
    from gitteam.config import USER
    from gitteam.mailbox.message import RUN

    paths = team_paths(team)
    if not (text := text_or_stdin(text)).strip():
        raise GitteamError("The message is empty.", f'Try: gitteam send {to} "TEXT"')
    if to == RUN:
        raise GitteamError("`run` takes no mail from people.", "Write to `lead` instead.")
    if to == EVERYONE and task_id:
        raise GitteamError("Mail about a task goes to one conversation.", "Name one member.")
    details = _about(task_id, paths) if task_id else {}
    mailbox = mailbox_for(to, paths)
    recipients = [name for name in mailbox.members() if name != USER] if to == EVERYONE else [to]
    for recipient in recipients:
        mailbox.send(USER, recipient, text, **details)
    show(f"Sent to {', '.join(recipients)}.")


def _about(task_id: str, paths: TeamPaths) -> dict[str, Any]:
    from gitteam.board.board import Board
    from gitteam.team.state.task_mail import about_task

    return about_task(Board(paths).get(task_id))
