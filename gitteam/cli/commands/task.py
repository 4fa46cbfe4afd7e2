"""The `gitteam task` commands. Those that write a task's text are in task_writing.py."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Option, Typer

from gitteam.board.board import Board
from gitteam.board.remarks import NOTES_LIST
from gitteam.board.task import Status, Task
from gitteam.cli import options, task_view
from gitteam.cli.commands import task_writing
from gitteam.cli.commands.task_writing import IdArgument
from gitteam.cli.free_text import FreeTextCommand
from gitteam.cli.options import JsonOption, TeamOption, option, team_paths
from gitteam.cli.output import run_and_confirm, show, show_json, show_json_or_text, warn, warn_about
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM
from gitteam.team.lifecycle import claims
from gitteam.team.lifecycle import tasks as lifecycle

app = Typer(
    help='Add, list and change tasks.\n\nExample: gitteam task add "Add CSV export"',
    no_args_is_help=True,
)
app.command(cls=FreeTextCommand)(task_writing.add)
app.command()(task_writing.edit)
app.command("import")(task_writing.import_tasks)


def _checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= 80 or not name.isprintable():
        raise GitteamError("`--as` needs a name of up to 80 characters.", "Try: --as ada")
    return name.strip()


Operation = Callable[[Board, list[str], str], list[Task]]
IdsArgument = Annotated[list[str], options.task_argument("The tasks' ids.", "ID...")]
NameOption = Annotated[
    str, Option("--as", metavar="NAME", help="Who claims the task.", callback=_checked_name)
]


@app.command("list")
def list_tasks(
    status: Annotated[
        Status | None, Option(case_sensitive=False, help="Only tasks with this status.")
    ] = None,
    as_json: JsonOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """List the tasks, oldest first.

    Example: gitteam task list --status parked
    """
    board = Board(team_paths(team))
    tasks = board.tasks()
    shown = [task for task in tasks.values() if status in (None, task.status)]
    if as_json:
        show_json([task_view.summary(task, tasks) for task in shown])
    elif shown:
        show(task_view.table(shown, tasks))
    else:
        warn(f"No task is {status}." if tasks else 'No tasks. Add one: gitteam task add "TITLE"')
    warn_about(board.problems)


@app.command("show")
def show_task(
    task_id: IdArgument, as_json: JsonOption = False, team: TeamOption = DEFAULT_TEAM
) -> None:
    """Show one task in full.

    Example: gitteam task show csv
    """
    board = Board(team_paths(team))
    task = board.get(task_id)
    tasks = board.tasks() if task.waits_on else {}
    remarks = board.remarks(task.id, NOTES_LIST)
    record = task_view.record(task, tasks) | {"remarks": [*map(asdict, remarks)]}
    said = task_view.remark_lists(remarks, board.unsealed_remarks(task.id))
    show_json_or_text(as_json, record, task_view.page(task, tasks) + said)


@app.command()
def claim(task_id: IdArgument, name: NameOption = "user", team: TeamOption = DEFAULT_TEAM) -> None:
    """Claim a task, so that no teammate takes it. Exits 1 if it already has an owner.

    Example: gitteam task claim csv --as ada
    """
    task = claims.claim_for_person(Board(team_paths(team)), task_id, name)
    show(f"{task.id} is claimed by {name}.")


@app.command()
def start(task_id: IdArgument, name: NameOption = "user", team: TeamOption = DEFAULT_TEAM) -> None:
    """Claim a task, create a git worktree for it, and print the worktree's path.

    Example: gitteam task start csv --as ada
    """
    from gitteam.api import Team

    show(str(Team(name=team).start_task(task_id, name)))
    warn("Work there, then run `gitteam submit` in it.")


@app.command()
def release(ids: IdsArgument, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Release the claim on a task, whoever owns it.

    Example: gitteam task release csv
    """
    _apply(ids, claims.force_release, team, as_json)


@app.command()
def cancel(ids: IdsArgument, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Cancel a task. Its work stays on its branch.

    Example: gitteam task cancel csv
    """
    _apply(ids, lifecycle.cancel, team, as_json)
    cancelled = {task_id.lower() for task_id in ids}
    for task in Board(team_paths(team)).tasks().values():
        needed = (*task.after, task.land_with or "")
        blockers = [task_id for task_id in needed if task_id.lower() in cancelled]
        if blockers and not task.finished:
            warn(f"{task.id} still waits for {', '.join(blockers)}: cancel or edit it too.")


@app.command()
def retry(
    ids: IdsArgument,
    note: Annotated[str, option("TEXT", "What the teammate and the reviewer should know.")] = "",
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Make a parked or cancelled task pending again.

    Example: gitteam task retry csv
    """
    _apply(ids, partial(lifecycle.retry, note=note), team, as_json)


def _apply(ids: list[str], operation: Operation, team: str, as_json: bool) -> None:
    def change() -> str:
        tasks = operation(Board(team_paths(team)), ids, "user")
        return "\n".join(f"{task.id} is {task.status}." for task in tasks)

    run_and_confirm(change, as_json)
