"""Decides whether workspaces can borrow the user's dependency folders instead of running set-up."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from gitteam.config import Config, Detected
from gitteam.git.command import Git
from gitteam.git.index import tracked_files
from gitteam.paths import TeamPaths
from gitteam.storage import write_json
from gitteam.workspace.environment.copies import fingerprint
from gitteam.workspace.environment.detect import LOCK_FILES
from gitteam.workspace.environment.detect.choice import with_detected
from gitteam.workspace.files.tree import Tree, is_within

DEPENDENCY_FOLDERS = (".venv", "venv", "node_modules")
SETUP_INPUTS = (
    *LOCK_FILES,
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements/*.txt"),
    *("uv.toml", ".python-version", "package.json", "pnpm-workspace.yaml", ".npmrc", ".nvmrc"),
    *(".yarnrc.yml", "patches/*.patch", "Cargo.toml", "go.mod", "go.work", "Gemfile*", "pom.xml"),
    *("composer.json", "composer.lock", "mix.lock", "Pipfile*", ".pre-commit-config.yaml"),
)
_INSTALL_MARKERS = (
    "lib/*/site-packages/*.dist-info",
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-*",
)


class Dependencies:
    def __init__(self, paths: TeamPaths, config: Config, *, can_lend: bool) -> None:
        git, root = paths.repo.git, paths.repo.root
        self.config = config = with_detected(config, paths)
        detected = config.detected or Detected()
        self.setup, self.relock = config.setup or "", detected.relock
        self.lendable = dict(_untracked_dependency_folders(git, root)) if can_lend else {}
        self.lendable_inputs = ""
        """`lendable` can replace set-up only in a workspace whose inputs have this digest."""
        if not self.setup:
            return
        has_all = all(each in self.lendable for each in detected.installs)
        is_stale = any(_holds_copy_of(root, folder) for folder in self.lendable.values())
        # A guessed set-up is of no use to a `ci` that names a folder which it does not install.
        named = {name for name in self.lendable if re.search(_as_path(name), config.ci or "")}
        only_the_users = detected.setup and not detected.ci and named - set(detected.installs)
        if only_the_users or (has_all and not is_stale):
            current = digest_of_inputs(git, Tree(root), self.setup)
            self.lendable_inputs = _inputs_at_install(paths, self.lendable, current)
        else:
            self.lendable = {}

    @cached_property
    def lendable_fingerprint(self) -> str:
        return fingerprint(self.lendable.values())


def setup_inputs(git: Git, files: Tree, setup: str) -> list[str]:
    """List the manifests, the lock files, and any script that the command names."""
    words = {*re.findall(r"\w[\w./-]*|\.\w[\w./-]*", setup.replace("make ", "Makefile "))}
    existing = (word for word in words if ".." not in word and files.lstat(word))
    scripts = [name for name in existing if not files.is_folder(name)]
    return tracked_files(git, scripts, named=SETUP_INPUTS)


def digest_of_inputs(git: Git, files: Tree, setup: str) -> str:
    digest = hashlib.sha256(setup.encode())
    for name in setup_inputs(git, files, setup):
        digest.update(os.fsencode(name) + hashlib.sha256(files.read_if_there(name)).digest())
    return digest.hexdigest()


def _untracked_dependency_folders(git: Git, root: Path) -> Iterator[tuple[str, Path]]:
    tracked = tracked_files(git)
    manifests = (name for name in tracked if name.endswith(("package.json", ".toml", ".txt")))
    for parent in sorted({".", *(os.path.dirname(name) or "." for name in manifests)}):
        for name in (str(PurePosixPath(parent, folder)) for folder in DEPENDENCY_FOLDERS):
            if (root / name).is_dir() and not any(is_within(each, name) for each in tracked):
                yield name, (root / name).resolve()


def _as_path(folder: str) -> str:
    return rf"(?<![\w.-]){re.escape(folder)}/"


def _holds_copy_of(project: Path, venv: Path) -> bool:
    """Tell whether the project is installed without `-e`, so that tests would import old code."""
    for record in venv.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, KeyError):
            origin = json.loads(record.read_bytes())
            is_ours = is_within(origin["url"], project.as_uri())
            if is_ours and not origin["dir_info"].get("editable"):
                return True
    return False


def _inputs_at_install(paths: TeamPaths, folders: dict[str, Path], current: str) -> str:
    """Return the digest as of the user's last install. Landing changes manifests, not folders."""
    record = paths.workspaces.parent / "lent.json"
    installed = {
        str(path): path.stat().st_mtime_ns
        for folder in folders.values()
        for marker in _INSTALL_MARKERS
        for path in folder.glob(marker)
    }
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads(record.read_bytes())
        if earlier["installed"] == installed:
            return str(earlier["inputs"])
    write_json(record, {"version": 1, "installed": installed, "inputs": current})
    return current
