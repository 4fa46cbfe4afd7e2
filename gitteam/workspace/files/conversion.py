"""The settings that decide how a commit's files differ from those in a workspace."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.diffs import attributes_entries
from gitteam.git.driver_commands import Kind
from gitteam.git.drivers import Driver
from gitteam.git.objects import read_path, tree_paths
from gitteam.git.refs import commit_of
from gitteam.git.repo import Repo
from gitteam.workspace.files.tree import Tree

_AFFECT_CHECKOUT = ("core.autocrlf", "core.eol", "filter.")
_settings_by_device: dict[int, tuple[str, ...]] = {}


def file_system_settings(folder: Path) -> tuple[str, ...]:
    """Describe the file system of `folder`. The user's config describes that of their checkout."""
    device = folder.stat().st_dev
    if device not in _settings_by_device:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _settings_by_device[device] = _probe(Path(scratch))
    return _settings_by_device[device]


def conversion_digest(repo: Repo, commit: str) -> bytes:
    """Hash the attributes and settings by which git writes a commit's files."""
    settings = [each for each in repo.settings.items() if each[0].startswith(_AFFECT_CHECKOUT)]
    rules = (_users_attributes(repo), attributes_entries(repo.git, commit))
    return hashlib.sha256(repr((settings, rules)).encode()).digest()


def drivers_in_use(repo: Repo, drivers: list[Driver], commit: str = "HEAD") -> list[Driver]:
    """List those of `drivers` that the commit's attributes name, or the user's."""
    if not drivers:
        return []
    in_commit = _attributes_files(repo, commit).values() if commit_of(repo.git, commit) else ()
    rules = os.fsdecode(b"\n".join([*_users_attributes(repo), *in_commit]))
    words = re.sub(r"(?m)^#.*", "", rules).split()
    return [driver for driver in drivers if f"{driver.section}={driver.name}" in words]


def may_change_untouched_files(repo: Repo, commit: str) -> bool:
    """Tell whether a filter is in use that may not undo its own checkout, as with a random salt."""
    filters = [d for d in repo.drivers if d.section == "filter" and d.kind != Kind.GIT_EXTENSION]
    return bool(drivers_in_use(repo, filters, commit))


@contextmanager
def merging_git(repo: Repo, commit: str, *, in_parts: bool) -> Iterator[Git]:
    """Yield a git that picks merge drivers by `commit`'s attributes, whatever is checked out."""
    git = repo.tree_git_for(commit)
    if not in_parts and not any(driver.section == "merge" for driver in repo.drivers):
        yield git
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, rules in _attributes_files(repo, commit).items():
            Tree(Path(folder)).write(name, rules)
        yield git.at(Path(folder)).with_env(GIT_DIR=str(repo.common_dir), GIT_WORK_TREE=folder)


def filters_for_agents(repo: Repo) -> dict[str, str]:
    """Return the filter settings for the git in a sandbox.

    A filter that only cleans is left out too: its command may spell the password that it removes.
    """
    keyless = [driver for driver in repo.drivers if not driver.may_hold_a_key]
    filters = [driver for driver in keyless if {"smudge", "process"} & driver.commands.keys()]
    return {
        key: value for each in drivers_in_use(repo, filters) for key, value in each.settings.items()
    }


def _attributes_files(repo: Repo, commit: str) -> dict[str, bytes]:
    names = (name for name in tree_paths(repo.git, commit, ".") if name.endswith(".gitattributes"))
    return {name: read_path(repo.git, commit, name)[1] for name in names}


def _users_attributes(repo: Repo) -> list[bytes]:
    """Read the attributes files that no commit holds."""
    files = (repo.attributes_file, repo.common_dir / "info/attributes")
    return [path.read_bytes() for path in files if path.is_file()]


def _probe(folder: Path) -> tuple[str, ...]:
    file, link = folder / "file", folder / "link"
    file.touch()
    mode = file.stat().st_mode
    with suppress(OSError):
        file.chmod(mode ^ stat.S_IXUSR)
    with suppress(OSError):
        link.symlink_to(file)
    return (
        f"core.fileMode={file.stat().st_mode != mode}",
        f"core.symlinks={link.is_symlink()}",
        f"core.ignoreCase={(folder / 'FILE').exists()}",
    )
