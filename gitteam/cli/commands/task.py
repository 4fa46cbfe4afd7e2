"""The `gitteam task` commands, which read and change the board."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Argument, Option, Typer

from gitteam.board.board import Board
from gitteam.board.remarks import NOTES_LIST
from gitteam.board.task import Status, Task, TaskType
from gitteam.cli import options, task_view
from gitteam.cli.free_text import FreeTextCommand, text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption, option, team_paths
from gitteam.cli.output import run_and_confirm, show, show_json, show_json_or_text, warn, warn_about
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM
from gitteam.team.lifecycle import claims
from gitteam.team.lifecycle import tasks as lifecycle
from gitteam.text import plural

app = Typer(
    help='Add, list and change tasks.\n\nExample: gitteam task add "Add CSV export"',
    no_args_is_help=True,
)


def _checked_name(name: str) -> str:
    if not 0 < len(name.strip()) <= 80 or not name.isprintable():
        raise GitteamError("`--as` needs a name of up to 80 characters.", "Try: --as ada")
    return name.strip()


Operation = Callable[[Board, list[str], str], list[Task]]
IdArgument = Annotated[str, options.task_argument("The task's id.", "ID")]
IdsArgument = Annotated[list[str], options.task_argument("The tasks' ids.", "ID...")]
NameOption = Annotated[
    str, Option("--as", metavar="NAME", help="Who claims the task.", callback=_checked_name)
]
AfterOption = Annotated[list[str] | None, options.task_option("Wait for this task. Repeatable.")]
AcceptOption = Annotated[
    list[str] | None,
    option("TEXT", "An acceptance criterion. Repeatable.", "--accept", "--acceptance"),
]
OnlyIfOption = Annotated[
    str | None, options.task_option("Run only if this research task answers yes.")
]
UnlessOption = Annotated[
    str | None, options.task_option("Run only if this research task answers no.")
]
BodyOption = Annotated[str | None, option("TEXT", "The details; - reads stdin.")]


@app.command(cls=FreeTextCommand)
def add(
    title: Annotated[str, Argument(help="What to do, in one line.")],
    task_id: Annotated[str, option("ID", "An id of your choice.", "--id")] = "",
    body: BodyOption = None,
    after: AfterOption = None,
    only_if: OnlyIfOption = None,
    unless: UnlessOption = None,
    acceptance: AcceptOption = None,
    task_type: Annotated[
        TaskType, Option("--type", case_sensitive=False, help="Research yields a report, not code.")
    ] = "change",
    role: Annotated[str | None, option("NAME", "The role that should do the task.")] = None,
    scope: Annotated[
        list[str] | None, option("GLOB", "Changes to other paths need your approval. Repeatable.")
    ] = None,
    land_with: Annotated[
        str | None, options.task_option("Build on that task, and land both as one commit.")
    ] = None,
    plan_first: Annotated[
        bool, Option("--plan-first", help="Allow no edits until the teammate's plan is approved.")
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
        after=_split_ids(after),
        acceptance=tuple(acceptance or ()),
        type=task_type,
        only_if=only_if,
        unless=unless,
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
def edit(
    task_id: IdArgument,
    title: Annotated[str | None, option("TEXT", "A new title.")] = None,
    body: BodyOption = None,
    after: AfterOption = None,
    only_if: OnlyIfOption = None,
    unless: UnlessOption = None,
    acceptance: AcceptOption = None,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Edit a task in $VISUAL or $EDITOR, or replace only the fields that you pass.

    An empty --after, --only-if, --unless or --accept clears that field.

    Example: gitteam task edit csv --after schema
    """
    from gitteam.cli.task_editor import edit_task

    def save() -> str:
        board = Board(team_paths(team))
        changes = lifecycle.TaskEdit()
        if title is not None:
            changes["title"] = title
        if body is not None:
            changes["body"] = text_or_stdin(body)
        if after:
            changes["after"] = _split_ids(after)
        if only_if is not None:
            changes["only_if"] = only_if or None
        if unless is not None:
            changes["unless"] = unless or None
        if acceptance:
            changes["acceptance"] = tuple(filter(None, acceptance))
        if changes:
            return f"Saved {lifecycle.edit(board, task_id, changes, 'user').id}."
        return f"Saved {task_id}." if edit_task(board, task_id) else "Nothing changed."

    run_and_confirm(save, as_json)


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


@app.command("import")
def import_tasks(
    sources: Annotated[
        list[str] | None,
        Argument(metavar="FILE|NUMBER...", help="Markdown files, folders, - or issue numbers."),
    ] = None,
    github: Annotated[bool, Option("--github", help="Import GitHub issues.")] = False,
    labels: Annotated[
        list[str] | None, option("NAME", "Import the open issues with all these labels.", "--label")
    ] = None,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Add tasks from a checklist, a Kiro, spec-kit or Backlog.md plan, or GitHub issues.

    Example: gitteam task import TODO.md
    """
    from gitteam.cli.task_import import from_files, from_github

    if not (sources or labels):
        raise GitteamError(
            "Nothing to import.", "Give a file, or --github with numbers or --label."
        )
    board = Board(team_paths(team))
    if github or labels:
        added = from_github(board, _split_ids(sources), labels or [])
    else:
        added = from_files(board, sources or [])
    for task in added:
        show(task.id)
    warn(f"Added {plural(len(added), 'task')}.")


def _split_ids(values: list[str] | None) -> tuple[str, ...]:
    return tuple(" ".join(values or ()).replace(",", " ").split())


def _apply(ids: list[str], operation: Operation, team: str, as_json: bool) -> None:
    def change() -> str:
        tasks = operation(Board(team_paths(team)), ids, "user")
        return "\n".join(f"{task.id} is {task.status}." for task in tasks)

    run_and_confirm(change, as_json)
