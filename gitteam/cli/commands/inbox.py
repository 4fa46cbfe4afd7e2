"""`gitteam inbox`."""

import textwrap
import time
from typing import Annotated

import typer

from gitteam.cli.decisions import complete_member
from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json, warn
from gitteam.paths import DEFAULT_TEAM


def command(
    name: Annotated[
        str, typer.Argument(help="Whose mail.", autocompletion=complete_member)
    ] = "user",
    only_unread: Annotated[bool, typer.Option("--unread", help="Only what is unread.")] = False,
    as_json: JsonOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Show a member's mail, oldest first. Nothing is marked read.

    Example: gitteam inbox lead --unread
    """
    from gitteam.cli.mail import mailbox_for

    mailbox = mailbox_for(name, team_paths(team))
    mailbox.check_member(name)
    unread = {message.id: message for message in mailbox.unread(name)}
    messages = list(unread.values()) if only_unread else mailbox.messages(name)
    for problem in mailbox.problems:
        warn(f"warning: {problem}")
    if as_json:
        show_json([vars(message) | {"read": message.id not in unread} for message in messages])
        return
    for message in messages:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(message.time))
        about = f" about {message.task_id}" if message.task_id else ""
        show(f"{when}  from {message.sender}{about}{'  (unread)' * (message.id in unread)}")
        show(textwrap.indent(message.text, "  ") + "\n")
    if not messages:
        warn(f"No {'unread ' * only_unread}mail for {name}.")
