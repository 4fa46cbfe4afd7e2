"""The options and arguments that several commands share, and their shell completion."""

from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Context, Option

from gitteam.errors import GitteamError
from gitteam.git.repo import Repo
from gitteam.paths import DEFAULT_TEAM, TeamPaths


def team_paths(team: str) -> TeamPaths:
    return TeamPaths(Repo.discover(), team)


def _complete_task(context: Context, incomplete: str) -> list[str]:
    from gitteam.board.board import Board

    with suppress(GitteamError):
        tasks = Board(team_paths(context.params.get("team") or DEFAULT_TEAM)).tasks()
        return [task_id for task_id in tasks if task_id.startswith(incomplete)]
    return []


def _complete_member(context: Context, incomplete: str) -> list[str]:
    from gitteam.team.user.steering import Steering

    with suppress(GitteamError):
        mailbox = Steering(team_paths(context.params.get("team") or DEFAULT_TEAM)).mailbox
        # The shell would interpret any special characters in a name.
        safe = (name for name in mailbox.members() if name.replace("-", "_").isidentifier())
        return [name for name in safe if name.startswith(incomplete)]
    return []


def task_argument(help_text: str, metavar: str | None = None) -> Any:
    return Argument(
        metavar=metavar, help=help_text, autocompletion=_complete_task, show_default=False
    )


def task_option(help_text: str) -> Any:
    return Option(metavar="ID", help=help_text, autocompletion=_complete_task)


def member_option(help_text: str) -> Any:
    return Option(metavar="NAME", help=help_text, autocompletion=_complete_member)


def member_argument(help_text: str) -> Any:
    return Argument(help=help_text, autocompletion=_complete_member)


def option(metavar: str, help_text: str, *flags: str) -> Any:
    """Declare an option that takes a value. Without `flags`, the parameter's name is its flag."""
    return Option(*flags, metavar=metavar, help=help_text, show_default=False)


TeamOption = Annotated[
    str, Option("--team", envvar="GITTEAM_TEAM", metavar="NAME", help="The team to use.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
CIOption = Annotated[str | None, option("COMMAND", "The command that must pass.")]
TargetOption = Annotated[str | None, option("BRANCH", "The branch to land on.")]
LandOption = Annotated[str | None, option("HOW", "How to land: local, push or pr.")]
SandboxOption = Annotated[str | None, option("KIND", "auto, bubblewrap, kernel, docker or none.")]
BudgetOption = Annotated[float | None, option("USD", "The most to spend.", "--budget")]
ModelOption = Annotated[str | None, option("MODEL", "The model for roles that name none.")]
AgentOption = Annotated[
    str | None, option("AGENT", "builtin, claude-code, codex, gemini, opencode or acp.")
]
