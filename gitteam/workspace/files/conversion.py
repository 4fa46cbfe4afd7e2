"""The settings that decide how a commit's files differ from those in a workspace."""

import hashlib
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.index import attributes_entries
from gitteam.git.repo import Repo

_AFFECT_CHECKOUT = ("core.autocrlf", "core.eol", "filter.")
_settings_by_device: dict[int, tuple[str, ...]] = {}


def file_system_settings(folder: Path) -> tuple[str, ...]:
    """Describe the file system of `folder`. The user's config describes that of their checkout."""
    device = folder.stat().st_dev
    if device not in _settings_by_device:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _settings_by_device[device] = _probe(Path(scratch))
    return _settings_by_device[device]


def conversion_digest(repo: Repo, git: Git) -> bytes:
    """Hash the attributes and settings by which `git` writes the files of its index."""
    settings = [each for each in repo.settings.items() if each[0].startswith(_AFFECT_CHECKOUT)]
    rules = (users_attributes(repo), attributes_entries(git))
    return hashlib.sha256(repr((settings, rules)).encode()).digest()


def users_attributes(repo: Repo) -> list[bytes]:
    """Read the attributes files that no commit holds."""
    files = (repo.attributes_file, repo.common_dir / "info/attributes")
    return [path.read_bytes() for path in files if path.is_file()]


def filters_for_agents(repo: Repo) -> dict[str, str]:
    """Return the filter settings for the git in a sandbox."""
    return {
        driver.key(stage): command
        for driver in repo.drivers
        if driver.section == "filter" and not driver.may_hold_a_key
        for stage, command in driver.commands.items()
    }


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
