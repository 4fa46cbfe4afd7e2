"""What the commands that steer a team share."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gitteam.cli.options import team_paths
from gitteam.cli.output import show, show_json
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM

if TYPE_CHECKING:
    from gitteam.ui.user_commands import UserCommands


def complete_task(context: typer.Context, incomplete: str) -> list[str]:
    from gitteam.board.board import Board

    with suppress(GitteamError):
        tasks = Board(team_paths(context.params.get("team") or DEFAULT_TEAM)).tasks()
        return [task_id for task_id in tasks if task_id.startswith(incomplete)]
    return []


def complete_member(context: typer.Context, incomplete: str) -> list[str]:
    from gitteam.team.user.steering import Steering

    with suppress(GitteamError):
        mailbox = Steering(team_paths(context.params.get("team") or DEFAULT_TEAM)).mailbox
        # A shell would run what an odd name holds.
        plain = (name for name in mailbox.members() if name.replace("-", "_").isidentifier())
        return [name for name in plain if name.startswith(incomplete)]
    return []


def task_argument(help_text: str) -> Any:
    return typer.Argument(help=help_text, autocompletion=complete_task, show_default=False)


def message_option(help_text: str) -> Any:
    return typer.Option("--message", "-m", metavar="TEXT", help=help_text, show_default=False)


MemberArgument = Annotated[
    str, typer.Argument(help="A teammate, such as coder-1.", autocompletion=complete_member)
]
DecidedArgument = Annotated[
    str, task_argument("The task whose change or plan waits. Without one: the lead's plan.")
]
LastOption = Annotated[bool, typer.Option("--last", help="Leave out runs before the latest.")]


def give(order: Callable[["UserCommands"], str], team: str, as_json: bool) -> None:
    from gitteam.ui.user_commands import UserCommands

    confirm(lambda: order(UserCommands(team_paths(team))), as_json)


def confirm(decide: Callable[[], str], as_json: bool) -> None:
    """Print what came of a decision, or with `as_json` also why it was refused."""
    try:
        confirmation = decide()
    except GitteamError as error:
        if as_json:
            show_json({"ok": False, "message": str(error)})
        raise
    if as_json:
        show_json({"ok": True, "message": confirmation})
    else:
        show(confirmation)
