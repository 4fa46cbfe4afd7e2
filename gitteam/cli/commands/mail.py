"""The commands that send and read mail."""

import textwrap
import time
from typing import Annotated

from typer import Argument, Option

from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption, member_argument, task_option, team_paths
from gitteam.cli.output import show, show_json, warn, warn_about
from gitteam.config import LEAD, USER, load_config
from gitteam.errors import GitteamError
from gitteam.mailbox.mailbox import Mailbox
from gitteam.mailbox.message import EVERYONE, RUN
from gitteam.paths import DEFAULT_TEAM, TeamPaths


def send(
    to: Annotated[str, member_argument("lead, user, a teammate such as coder-1, or all.")],
    text: Annotated[str, Argument(help="The message; - reads stdin.")],
    task: Annotated[
        str | None, task_option("Send it to this task, which cannot land until it is read.")
    ] = None,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Mail a member of the team, during a run or before it.

    Example: gitteam send coder-1 "use the csv module" --task csv
    """
    paths = team_paths(team)
    if not (text := text_or_stdin(text)).strip():
        raise GitteamError("The message is empty.", f'Try: gitteam send {to} "TEXT"')
    if to == RUN:
        raise GitteamError("`run` takes no mail from people.", "Write to `lead` instead.")
    if to == EVERYONE and task:
        raise GitteamError("Mail about a task goes to one conversation.", "Name one member.")
    details = {}
    if task:
        from gitteam.board.board import Board
        from gitteam.team.state.task_mail import about_task

        details = about_task(Board(paths).get(task))
    mailbox = _open_mailbox(to, paths)
    if to == EVERYONE:
        recipients = mailbox.send_to_all(USER, text)
    else:
        recipients = [mailbox.send(USER, to, text, **details).recipient]
    show(f"Sent to {', '.join(recipients)}.")


def inbox(
    name: Annotated[str, member_argument("The member whose mail to show.")] = USER,
    only_unread: Annotated[bool, Option("--unread", help="Show only unread mail.")] = False,
    as_json: JsonOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Show a member's mail, oldest first. Nothing is marked read.

    Example: gitteam inbox lead --unread
    """
    mailbox = _open_mailbox(name, team_paths(team))
    mailbox.check_member(name)
    unread = {message.id: message for message in mailbox.unread(name)}
    messages = list(unread.values()) if only_unread else mailbox.messages(name)
    warn_about(mailbox.problems)
    if as_json:
        show_json([vars(message) | {"read": message.id not in unread} for message in messages])
        return
    for message in messages:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(message.time))
        about = f" about {message.task_id}" if message.task_id else ""
        marker = "  (unread)" if message.id in unread else ""
        show(f"{when}  from {message.sender}{about}{marker}")
        show(textwrap.indent(message.full_text, "  ") + "\n")
    if not messages:
        warn(f"No unread mail for {name}." if only_unread else f"No mail for {name}.")


def _open_mailbox(member: str, paths: TeamPaths) -> Mailbox:
    # Loading the config takes longer than sending, so it is skipped for a known member.
    mailbox = Mailbox(paths, (LEAD, USER))
    if member in mailbox.members():
        return mailbox
    return Mailbox(paths, load_config(paths.repo.root).members)
