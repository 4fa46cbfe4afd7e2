"""The demo's sample repository, and a real team on it whose model is scripted."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import git

from gitteam.api import Team
from gitteam.demo.replies import demo_script
from gitteam.demo.server import ScriptServer
from gitteam.errors import GitteamError
from gitteam.paths import template
from gitteam.roles.library import ROLE_FOLDERS


def create_sample(directory: Path | None = None) -> Path:
    """Create a repository with the sample project, by default in a temporary folder."""
    root = (directory or Path(tempfile.mkdtemp(prefix="gitteam-demo-"))).resolve()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise GitteamError(f"{root} is already in use.", "Name a new or empty folder.")
    # Built elsewhere and copied, because GitPython would expand a `$NAME` in the path of `root`.
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "sample")
        _copy_files(built)
        with _replaced_environment(_without_git_settings(home=scratch)):
            _create_repository(built)
        shutil.copytree(built, root, dirs_exist_ok=True)
    return root


@contextmanager
def sample(directory: Path | None = None) -> Iterator[Path]:
    """Create the sample. If the run cannot start, empty the folder so that it can be used again."""
    root = create_sample(directory)
    try:
        yield root
    except GitteamError:
        if not Team(root).board.tasks():
            for entry in root.iterdir():
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
        raise


@contextmanager
def scripted_team(
    root: Path, seconds_per_reply: float = 0, sandbox: str | None = None
) -> Iterator[Team]:
    """Yield a team that talks to the scripted model. Meanwhile the process holds no real key."""
    with (
        ScriptServer(seconds_per_reply) as server,
        _replaced_environment(_with_model_at(server.url)),
    ):
        team = Team(root, sandbox=sandbox)
        server.script = demo_script(team.board, team.mailbox)
        yield team


def _copy_files(root: Path) -> None:
    shutil.copytree(template("demo"), root, ignore=shutil.ignore_patterns("__pycache__"))
    # A project's roles take precedence over the user's roles with the same names.
    (root / ROLE_FOLDERS[0]).mkdir()
    for name in ("lead", "coder", "reviewer"):
        shutil.copy(template(f"roles/{name}.md"), root / ROLE_FOLDERS[0])


def _create_repository(root: Path) -> None:
    files = [path.relative_to(root) for path in root.rglob("*") if path.is_file()]
    with git.Repo.init(root, initial_branch="main") as repo:
        # The team's commits must not depend on the user's identity, signer or line endings.
        with repo.config_writer() as config:
            config.set_value("user", "name", "gitteam demo")
            config.set_value("user", "email", "demo@example.invalid")
            config.set_value("commit", "gpgsign", "false")
            config.set_value("core", "autocrlf", "false")
        repo.index.add(files)
        repo.index.commit("Show expenses as a table\n")


def _without_git_settings(home: str) -> dict[str, str]:
    """Return an environment in which git and GitPython see none of the user's git settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return kept | {
        "HOME": home,
        "XDG_CONFIG_HOME": home,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TEMPLATE_DIR": "",
        # GitPython can write only these formats.
        "GIT_DEFAULT_HASH": "sha1",
        "GIT_DEFAULT_REF_FORMAT": "files",
    }


def _with_model_at(url: str) -> dict[str, str]:
    """Return an environment with no real key or proxy, in which the SDK calls `url`."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("ANTHROPIC_") and not name.upper().endswith("_PROXY")
    }
    return kept | {
        "ANTHROPIC_API_KEY": "scripted-model",
        "ANTHROPIC_BASE_URL": url,
        "NO_PROXY": "127.0.0.1",
    }


@contextmanager
def _replaced_environment(variables: Mapping[str, str]) -> Iterator[None]:
    original = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(original)
