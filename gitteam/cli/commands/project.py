"""The commands that set up a project for gitteam, check it and tidy it."""

import asyncio
import json
import re
import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gitteam.api import Team
from gitteam.board.board import Board
from gitteam.cli.options import JsonOption, TeamOption, team_paths
from gitteam.cli.output import show, show_json_or_text, warn, warn_about
from gitteam.cli.workflow_file import PLACEHOLDER, installed_from, workflow_text
from gitteam.config import CONFIG_FILE, Config, load_config
from gitteam.errors import ExitCode
from gitteam.git.project_files import CheckoutFiles
from gitteam.model.vendors import is_claude_set_up, names_vendor, way_without_claude
from gitteam.paths import DEFAULT_TEAM, TeamPaths, template
from gitteam.roles.library import ROLE_FOLDERS
from gitteam.roles.role import BUILT_IN
from gitteam.team.user.clean import clean as clean_up
from gitteam.text import plural
from gitteam.workspace.base import Lease
from gitteam.workspace.environment.detect.choice import Detection

WORKFLOW_FILE = ".github/workflows/gitteam-review.yml"


def init(
    github: Annotated[
        bool, Option("--github", help="Also add the workflow that reviews pull requests.")
    ] = False,
) -> None:
    """Write a config file and role files for you to edit. Nothing is overwritten.

    Example: gitteam init
    """
    team = Team()
    root, roles = team.paths.repo.root, team.roles
    detection = Detection(team.config, team.paths)
    config = detection.config_without(detection.tried.failures if detection.tried else {})
    # A command in the file is never replaced, so one that may have to make way stays out of it.
    is_certain = not detection.replaceable({})
    files = {CONFIG_FILE: _config_text(config if is_certain else Config())}
    for name in ("lead", "coder", "reviewer"):
        path = f"{ROLE_FOLDERS[0]}/{name}.md"
        # A copy must not hide a role that the user has defined in another folder.
        if roles.get(name).source in (BUILT_IN, path):
            files[path] = template(f"roles/{name}.md").read_text("utf-8")
    if github:
        files[WORKFLOW_FILE] = workflow_text()
    for name, text in files.items():
        is_new = CheckoutFiles(root).read(name) is None and _write_if_missing(root / name, text)
        show(f"wrote {name}" if is_new else f"kept  {name}")
    ci = config.ci or f"none found. Set `ci` in {CONFIG_FILE}: nothing runs without it."
    show(f"\nCI:     {ci}\nSet-up: {config.setup or 'none'}")
    if not is_certain:
        show("These are guesses, and not in the file. `gitteam doctor` tries them.")
    lacks_key = not (is_claude_set_up(config) or names_vendor(config.model))
    if lacks_key and (other_way := way_without_claude(config)):
        show(f"\nTo use Claude, set ANTHROPIC_API_KEY.\n{other_way}\n")
    if github:
        from gitteam.model.choice import key_variables  # It loads the models' prices.

        show(f"The workflow needs the repository secret {' and '.join(key_variables(config))}.")
        if source := installed_from():
            show(f"It takes gitteam from {source}, which your GitHub has to be able to read.")
        else:
            show(f"In it, replace {PLACEHOLDER} with the repository that you take gitteam from.")
    show('\nNext: gitteam run "your goal"')


def _config_text(config: Config) -> str:
    text = template("config.toml").read_text("utf-8")
    for key, value in {"ci": config.ci, "setup": config.setup}.items():
        if value and (example := re.search(rf"^# {key} = .*", text, re.MULTILINE)):
            text = text.replace(example[0], f"{key} = {json.dumps(value, ensure_ascii=False)}")
    return text


def _write_if_missing(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def doctor(
    skip_ci: Annotated[bool, Option("--skip-ci", help="Do not run CI on the target.")] = False,
    live: Annotated[
        bool, Option("--live", help="Also make one small request to each model and the forge.")
    ] = False,
    repair: Annotated[
        bool, Option("--repair", help="Only repair damaged state, and say what was lost.")
    ] = False,
    team: TeamOption = DEFAULT_TEAM,
    as_json: JsonOption = False,
) -> None:
    """Check git, the sandbox, credentials, CI and state, and say how to fix each problem.

    Example: gitteam doctor
    """
    if repair:
        raise Exit(_repair(team_paths(team), as_json))
    checks = asyncio.run(Team(name=team).diagnose(run_ci=not skip_ci, live=live))
    lines = []
    for check in checks:
        text = check.text + (f"\nFix: {check.fix}" if check.fix else "")
        label = f"{'ok' if check.ok else 'FAIL':<5}{check.name:<13}"
        lines.append(label + text.replace("\n", "\n" + " " * len(label)))
    show_json_or_text(as_json, [asdict(check) for check in checks], "\n".join(lines))
    raise Exit(ExitCode.OK if all(check.ok for check in checks) else ExitCode.BAD_USAGE)


def _repair(paths: TeamPaths, as_json: bool) -> ExitCode:
    from gitteam.team.user.damage.search import repair_damage

    repairs, backup = repair_damage(paths)
    lines = []
    for each in repairs:
        lines.append(f"{'repaired' if each.ok else 'FAIL':<10}{each.problem}")
        lines.append(textwrap.indent(each.result, " " * 10))
    if backup.folder.exists():
        lines.append(f"What was replaced is kept in {backup.folder}.")
    text = "\n".join(lines) or "Nothing is damaged."
    show_json_or_text(as_json, [asdict(each) for each in repairs], text)
    return ExitCode.OK if all(each.ok for each in repairs) else ExitCode.BAD_USAGE


def shell(
    task: Annotated[str | None, Argument(help="Open this task's workspace, not CI's.")] = None,
    ci: Annotated[bool, Option("--ci", help="Open the task's saved work as CI sees it.")] = False,
    command: Annotated[
        str | None, Option("--command", "-c", help="Run this command and exit with its code.")
    ] = None,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Open a shell in the sandbox that CI or a teammate gets.

    Example: gitteam shell -c "make test"
    """
    from gitteam.workspace.shell import run_shell

    paths = team_paths(team)
    repo, config = paths.repo, load_config(paths.repo.root)
    config = replace(config, started_in=Path.cwd())
    target_tip = repo.branch_tip(config.target) if config.target else None
    tip = target_tip or repo.head()
    lease = Lease(purpose="ci", commit=tip)
    if task:
        branch = paths.task_branch(Board(paths).get(task).id)
        if ci:
            lease = Lease(purpose="ci", commit=repo.branch_tip(branch) or tip)
        else:
            lease = Lease(purpose="task", commit=tip, branch=branch)
    raise Exit(asyncio.run(run_shell(paths, config, lease, command, warn)))


def sync(
    remote: Annotated[
        str | None, Argument(help="By default, the last remote used, or `remote` in the config.")
    ] = None,
    off: Annotated[bool, Option("--off", help="Stop sharing from this clone.")] = False,
    as_json: JsonOption = False,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Share the board through a git remote. From then on, the remote must accept each claim.

    Example: gitteam sync origin
    """
    board = Board(team_paths(team))
    if off:
        board.stop_sharing()
        show("This clone no longer shares its board. The remote keeps its copy.")
        return
    config, is_first_sync = load_config(board.paths.repo.root), board.shared_with is None
    remote = remote or board.shared_with or config.remote
    exchange = board.sync(remote)
    waiting = [t.id for t in board.tasks().values() if t.status == "pending" and not t.approved]
    received, sent = len(exchange.received), len(exchange.sent)
    counts = {"received": received, "sent": sent}
    record = {"remote": remote, **counts, "remarks": exchange.remarks, "unapproved": waiting}
    text = f"Synced with {remote}: {plural(received, 'file')} received, {sent} sent."
    show_json_or_text(as_json, record, text)
    warn_about([*exchange.remarks, *board.problems])
    if waiting:
        warn(f"`gitteam run` will ask you to approve {plural(len(waiting), 'task')}.")
    if is_first_sync and config.land == "local":
        warn('Only the board is shared. To share what lands too, set land = "push" or "pr".')


def clean(
    days: Annotated[float, Option(min=0, help="Keep CI logs from this many days.")] = 14,
    team: TeamOption = DEFAULT_TEAM,
) -> None:
    """Remove idle workspaces and old CI logs. Unsaved work goes to its branch first.

    Example: gitteam clean
    """
    workspaces, logs = clean_up(team_paths(team), days)
    for workspace in workspaces:
        if workspace.saved_to:
            show(f"Saved unsaved work to the branch {workspace.saved_to}.")
        if workspace.kept_because:
            show(f"Kept {workspace.folder}: {workspace.kept_because}")
    removed = len([workspace for workspace in workspaces if not workspace.kept_because])
    show(f"Removed {plural(removed, 'idle workspace')} and {plural(len(logs), 'CI log')}.")
