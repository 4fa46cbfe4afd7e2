import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from gitteam.cli.output import show
from gitteam.config import CONFIG_FILE, Config, load_config
from gitteam.git.repo import Repo
from gitteam.paths import template

WORKFLOW_FILE = ".github/workflows/gitteam-review.yml"


def command(
    github: Annotated[
        bool, typer.Option("--github", help="Also add the workflow that reviews pull requests.")
    ] = False,
) -> None:
    """Write a config and role files to edit. Nothing is overwritten.

    Example: gitteam init
    """
    from gitteam.workspace.environment.detect import with_detected

    root = Repo.discover().root
    config = with_detected(load_config(root), root)
    files = {CONFIG_FILE: _config_text(config), **dict(_role_files(root))}
    if github:
        files[WORKFLOW_FILE] = template("workflow.yml").read_text("utf-8")
    for name, text in files.items():
        show(f"{'wrote' if _create(root / name, text) else 'kept '} {name}")
    show()
    show(
        f"CI:     {config.ci or f'none found. Set `ci` in {CONFIG_FILE}: nothing runs without it.'}"
    )
    show(f"Set-up: {config.setup or 'none'}")
    if github:
        show("The workflow needs the repository secret ANTHROPIC_API_KEY.")
        show("In it, replace OWNER/gitteam@main with the repository that you take gitteam from.")
    show('\nNext: gitteam run "your goal"')


def _config_text(config: Config) -> str:
    text = template("config.toml").read_text("utf-8")
    for key, value in {"ci": config.ci, "setup": config.setup}.items():
        if value and (example := re.search(rf"^# {key} = .*", text, re.MULTILINE)):
            text = text.replace(example[0], f"{key} = {json.dumps(value, ensure_ascii=False)}")
    return text


def _role_files(root: Path) -> Iterator[tuple[str, str]]:
    """The roles of a default team, except any whose copy would hide one of the user's own."""
    from gitteam.roles.library import ROLE_FOLDERS, load_roles
    from gitteam.roles.role import BUILT_IN

    roles = load_roles(root)
    for name in ("lead", "coder", "reviewer"):
        copy = f"{ROLE_FOLDERS[0]}/{name}.md"
        if roles.get(name).source in (BUILT_IN, copy):
            yield copy, template(f"roles/{name}.md").read_text("utf-8")


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
