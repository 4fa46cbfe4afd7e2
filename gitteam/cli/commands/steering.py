"""The commands that make a decision for the team, or control its active run."""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from gitteam.cli import options
from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption, member_argument, option, task_argument
from gitteam.cli.output import run_and_confirm
from gitteam.paths import DEFAULT_TEAM
from gitteam.ui.user_commands import UserCommands

TeammateArgument = Annotated[str, member_argument("A teammate, such as coder-1.")]
WaitingTaskArgument = Annotated[
    str, task_argument("The waiting task, host:NAME or setup:ID; omit for the lead's plan.")
]


def _steer(command: Callable[[UserCommands], str], team: str, as_json: bool) -> None:
    run_and_confirm(lambda: command(UserCommands(options.team_paths(team))), as_json)


def answer(
    task: Annotated[str, task_argument("The task that the question is about.")],
    text: Annotated[str, Argument(help="The answer; - reads stdin.")],
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Answer a question: a teammate's by its task's id, or the lead's as `lead`.

    Example: gitteam answer csv "commas, with a header row"
    """
    _steer(lambda user: user.answer(task, text_or_stdin(text)), team, as_json)


def approve(
    task: WaitingTaskArgument = "",
    message: Annotated[str, option("TEXT", "A note for the teammate.", "--message", "-m")] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Approve the lead's plan, a teammate's plan, a held change, a host or a set-up.

    A change still needs green CI and the reviewer's SHIP.

    Example: gitteam approve csv
    """
    _steer(lambda user: user.approve(task, message), team, as_json)


def reject(
    task: WaitingTaskArgument = "",
    message: Annotated[str, option("TEXT", "What to change.", "--message", "-m")] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Reject the lead's plan, a teammate's plan, a held change, a host or a set-up.

    With a message, its author tries again. Without one, the lead's plan is dropped and a change
    is parked.

    Example: gitteam reject -m "leave the database alone"
    """
    _steer(lambda user: user.reject(task, message), team, as_json)


def assign(
    task: Annotated[str, task_argument("The task's id.")],
    to: Annotated[str, member_argument("A teammate or a role.")],
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Assign a task to a teammate or a role, keeping the work done so far.

    Example: gitteam assign csv coder-2
    """
    _steer(lambda user: user.assign(task, to), team, as_json)


def budget(
    usd: Annotated[str, Argument(help="The new total, in dollars.")],
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Change the budget of the active run.

    Tasks that were parked because the budget ran out are resumed.

    Example: gitteam budget 40
    """
    _steer(lambda user: user.budget(usd), team, as_json)


def hire(
    role: Annotated[str, Argument(help="A role from `gitteam agents`.", show_default=False)] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Add a teammate to the active run.

    Example: gitteam hire coder
    """
    _steer(lambda user: user.hire(role), team, as_json)


def interrupt(
    member: TeammateArgument,
    text: Annotated[str, Argument(help="What it should do instead.", show_default=False)] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Interrupt a member's current step, and say what to do instead.

    Example: gitteam interrupt coder-1 "skip the slow tests"
    """
    _steer(lambda user: user.interrupt(member, text), team, as_json)


def shutdown(
    member: TeammateArgument,
    force: Annotated[bool, Option("--force", help="Stop it now. Its work is saved.")] = False,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Ask a teammate to shut down. It may decline once.

    Example: gitteam shutdown coder-2 --force
    """
    _steer(lambda user: user.dismiss(member) if force else user.shutdown(member), team, as_json)


def pause(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Pause the run: no model is called and nothing lands.

    Example: gitteam pause
    """
    _steer(UserCommands.pause, team, as_json)


def resume(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Resume a paused run.

    Example: gitteam resume
    """
    _steer(UserCommands.resume, team, as_json)


def stop(team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Stop the run and save all work. `gitteam run` resumes it.

    Example: gitteam stop
    """
    _steer(UserCommands.stop, team, as_json)
