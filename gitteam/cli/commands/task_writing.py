"""The `gitteam task` commands that write tasks: `add`, `edit` and `import`."""

from typing import Annotated

from typer import Argument, Option

from gitteam.board.board import Board
from gitteam.board.task import Task, TaskType
from gitteam.cli import options
from gitteam.cli.free_text import text_or_stdin
from gitteam.cli.options import JsonOption, TeamOption, option, team_paths
from gitteam.cli.output import run_and_confirm, show, warn
from gitteam.errors import GitteamError
from gitteam.paths import DEFAULT_TEAM
from gitteam.team.lifecycle import tasks as lifecycle
from gitteam.text import plural

IdArgument = Annotated[str, options.task_argument("The task's id.", "ID")]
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
