"""The demo's sample project, and a real team whose model is scripted."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from gitteam.api import Team
from gitteam.demo.server import ScriptedModel
from gitteam.demo.story import write_story
from gitteam.errors import GitteamError
from gitteam.git.command import Git
from gitteam.paths import template
from gitteam.roles.library import ROLE_FOLDERS

# The sample must not depend on the user's identity, signer or line endings.
_GIT_SETTINGS = {
    "user.name": "gitteam demo",
    "user.email": "demo@example.invalid",
    "commit.gpgsign": "false",
    "core.autocrlf": "false",
}


def create_sample(directory: Path | None = None) -> Path:
    """A new repository that holds the sample project, by default in a temporary folder."""
    root = (directory or Path(tempfile.mkdtemp(prefix="gitteam-demo-"))).resolve()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise GitteamError(f"{root} is already in use.", "Name a new or empty folder.")
    skip_caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(template("demo"), root, dirs_exist_ok=True, ignore=skip_caches)
    # As the project's own, these roles outrank any of the user's that bear the same names.
    (root / ROLE_FOLDERS[0]).mkdir()
    for name in ("lead", "coder", "reviewer"):
        shutil.copy(template(f"roles/{name}.md"), root / ROLE_FOLDERS[0])
    git = Git(root)
    git.run("init", "--quiet", "--initial-branch=main", "--template=")
    for key, value in _GIT_SETTINGS.items():
        git.run("config", key, value)
    git.run("add", "--force", ".")
    git.run("commit", "--quiet", "--message=Show expenses as a table")
    return root


@contextmanager
def sample(directory: Path | None = None) -> Iterator[Path]:
    """`create_sample`, undone if the run cannot start, so that the folder can be named again."""
    root = create_sample(directory)
    try:
        yield root
    except GitteamError:
        if not Team(root).board.tasks():
            for entry in root.iterdir():
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
        raise


@contextmanager
def scripted_team(root: Path, pace: float = 0, sandbox: str | None = None) -> Iterator[Team]:
    """While this is open, the process reaches only the scripted model and holds no real key."""
    with ScriptedModel() as model:
        environment = {
            **{name: value for name, value in os.environ.items() if not _reaches_a_model(name)},
            "ANTHROPIC_API_KEY": "scripted-model",
            "ANTHROPIC_BASE_URL": model.url,
            "NO_PROXY": "127.0.0.1",
        }
        with patch.dict(os.environ, environment, clear=True):
            team = Team(root, sandbox=sandbox)
            write_story(model, team.board, team.mailbox, pace)
            yield team


def _reaches_a_model(variable: str) -> bool:
    return variable.startswith("ANTHROPIC_") or variable.upper().endswith("_PROXY")
