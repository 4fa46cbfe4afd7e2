"""`gitteam task`: the board, by hand."""

from collections.abc import Callable
from typing import Annotated, Any, cast

import typer

from gitteam.board.board import Board
from gitteam.board.task import Status, Task, TaskType
from gitteam.cli import task_view
from gitteam.cli.decisions import complete_task, confirm
from gitteam.cli.free_text import FreeTextCommand, text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json, warn
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM
from gitteam.team.lifecycle import claims
from gitteam.team.lifecycle import tasks as lifecycle
from gitteam.text import plural

app = typer.Typer(
    help='Add, list and change tasks.\n\nExample: gitteam task add "Add CSV export"',
    no_args_is_help=True,
)

IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="The task's id.", autocompletion=complete_task)
]
IdsArgument = Annotated[
    list[str], typer.Argument(metavar="ID...", help="The tasks' ids.", autocompletion=complete_task)
]


def _checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= 80 or not name.isprintable():
        raise GitteamError("`--as` needs a name of up to 80 characters.", "Try: --as ada")
    return name.strip()


NameOption = Annotated[
    str, typer.Option("--as", metavar="NAME", help="Who takes it.", callback=_checked_name)
]
AfterOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ID", help="Wait for this task. Repeatable.", autocompletion=complete_task
    ),
]
AcceptOption = Annotated[
    list[str] | None,
    typer.Option(
        "--accept", "--acceptance", metavar="TEXT", help="An acceptance criterion. Repeatable."
    ),
]
BodyOption = Annotated[str | None, typer.Option(metavar="TEXT", help="The details; - reads stdin.")]


@app.command(cls=FreeTextCommand)
def add(
    title: Annotated[str, typer.Argument(help="What is to be done, in one line.")],
    task_id: Annotated[
        str, typer.Option("--id", metavar="ID", help="An id of your own.", show_default=False)
    ] = "",
    body: BodyOption = None,
    after: AfterOption = None,
    acceptance: AcceptOption = None,
    task_type: Annotated[
        TaskType,
        typer.Option("--type", case_sensitive=False, help="Research ends in a report, not code."),
    ] = "change",
    role: Annotated[str | None, typer.Option(metavar="NAME", help="The role to do it.")] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="A change outside this waits for you. Repeatable."),
    ] = None,
    land_with: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="Build on that task, and land as one commit.",
            autocompletion=complete_task,
        ),
    ] = None,
    plan_first: Annotated[
        bool, typer.Option("--plan-first", help="No edits until the teammate's plan is approved.")
    ] = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Add a task and print its id.

    Example: gitteam task add "Add CSV export" --id csv --accept "commas in fields are quoted"
    """
    board = Board(team_paths(team))
    if role:
        from gitteam.roles.library import load_roles

        role = load_roles(board.paths.repo.root).get(role).name
    task = Task(
        id=task_id,
        title=title,
        body=text_or_stdin(body or ""),
        after=_ids(after or []),
        acceptance=tuple(acceptance or ()),
        type=task_type,
        role=role,
        scope=tuple(scope or ()),
        strict_scope=bool(scope),
        land_with=land_with,
        plan_first=plan_first,
    )
    show(lifecycle.add(board, [task], "user")[0].id)


@app.command("list")
def list_tasks(
    status: Annotated[
        Status | None, typer.Option(case_sensitive=False, help="Only tasks in this status.")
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
    for problem in board.problems:
        warn(f"warning: {problem}")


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
    if as_json:
        show_json(task_view.record(task, tasks))
    else:
        show(task_view.page(task, tasks))


@app.command()
def edit(
    task_id: IdArgument,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A new title.")] = None,
    body: BodyOption = None,
    after: AfterOption = None,
    acceptance: AcceptOption = None,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Edit a task in $VISUAL or $EDITOR, or replace only the fields given.

    An empty --after or --accept clears that list.

    Example: gitteam task edit csv --after schema
    """
    from gitteam.cli.task_editor import edit_task

    def save() -> str:
        board = Board(team_paths(team))
        given: dict[str, Any] = {
            "title": title,
            "body": body and text_or_stdin(body),
            "after": after and _ids(after),
            "acceptance": acceptance and tuple(filter(None, acceptance)),
        }
        if changes := {name: value for name, value in given.items() if value is not None}:
            task = lifecycle.edit(board, task_id, cast(lifecycle.TaskEdit, changes), "user")
            return f"Saved {task.id}."
        return f"Saved {task_id}." if edit_task(board, task_id) else "Nothing changed."

    confirm(save, as_json)


@app.command()
def claim(task_id: IdArgument, name: NameOption = "user", team: TeamOption = DEFAULT_TEAM) -> None:
    """Take a task yourself, so that no teammate does. Exits 1 if it has an owner.

    Example: gitteam task claim csv --as ada
    """
    board = Board(team_paths(team))
    task = claims.claim_for_person(board, task_id, name)
    show(f"{task.id} is claimed by {name}.")


@app.command()
def start(task_id: IdArgument, name: NameOption = "user", team: TeamOption = DEFAULT_TEAM) -> None:
    """Claim a task and print an ordinary worktree to do it in.

    Example: gitteam task start csv --as ada
    """
    from gitteam.api import Team

    show(str(Team(name=team).start_task(task_id, name)))
    warn("Work there, then run `gitteam submit` in it.")


@app.command()
def release(ids: IdsArgument, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Give up the claim on a task, whoever holds it.

    Example: gitteam task release csv
    """
    _change(ids, claims.force_release, team, as_json)


@app.command()
def cancel(ids: IdsArgument, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Cancel a task. Its work stays on its branch.

    Example: gitteam task cancel csv
    """
    _change(ids, lifecycle.cancel, team, as_json)
    cancelled = {task_id.lower() for task_id in ids}
    for task in Board(team_paths(team)).tasks().values():
        gone = [
            other for other in (*task.after, task.land_with or "") if other.lower() in cancelled
        ]
        if gone and not task.finished:
            warn(f"{task.id} still waits for {', '.join(gone)}: cancel or edit it too.")


@app.command()
def retry(ids: IdsArgument, team: TeamOption = DEFAULT_TEAM, as_json: JsonOption = False) -> None:
    """Make a parked or cancelled task pending again.

    Example: gitteam task retry csv
    """
    _change(ids, lifecycle.retry, team, as_json)


@app.command("import")
def import_tasks(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE|NUMBER...", help="Markdown files (- reads stdin), or issues."),
    ] = None,
    github: Annotated[bool, typer.Option("--github", help="Import GitHub issues.")] = False,
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME", help="The open issues that have all such labels."),
    ] = None,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Add a checklist's open items, or GitHub issues.

    Example: gitteam task import TODO.md
    """
    from gitteam.cli.task_import import from_checklists, from_github

    if not (sources or labels):
        raise GitteamError(
            "Nothing to import.", "Give a file, or --github with numbers or --label."
        )
    board = Board(team_paths(team))
    if github or labels:
        added = from_github(board, sources or [], labels or [])
    else:
        added = from_checklists(board, sources or [])
    for task in added:
        show(task.id)
    warn(f"Added {plural(len(added), 'task')}.")


def _ids(words: list[str]) -> tuple[str, ...]:
    return tuple(task_id for word in words for task_id in word.replace(",", " ").split())


def _change(
    ids: list[str],
    operation: Callable[[Board, list[str], str], list[Task]],
    team: str,
    as_json: bool,
) -> None:
    def change() -> str:
        tasks = operation(Board(team_paths(team)), ids, "user")
        return "\n".join(f"{task.id} is {task.status}." for task in tasks)

    confirm(change, as_json)
