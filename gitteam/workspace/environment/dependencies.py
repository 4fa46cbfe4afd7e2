"""Where a workspace's dependencies come from: the user's own folders on loan, or set-up."""

import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from gitteam.config import Config
from gitteam.git.command import Git
from gitteam.git.index import ignored_paths, tracked_files, untracked_files
from gitteam.paths import TeamPaths
from gitteam.storage import write_json
from gitteam.workspace.environment.detect import LOCK_FILES, detect
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree

FOLDERS = (".venv", "venv", "node_modules")
INSTALLED = re.compile(r"(.*/)?(\.?venv|node_modules|[^/]*\.egg-info)/")
INPUTS = (
    *LOCK_FILES,
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements/*.txt"),
    *("uv.toml", ".python-version", "package.json", "pnpm-workspace.yaml", ".npmrc", ".nvmrc"),
    *(".yarnrc.yml", "patches/*.patch", "Cargo.toml", "go.mod", "go.work", "Gemfile*", "pom.xml"),
    *("composer.json", "composer.lock", "mix.lock", "Pipfile*", ".pre-commit-config.yaml"),
)
_TOUCHED_BY_AN_INSTALL = (
    "lib/*/site-packages/*.dist-info",
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-*",
)
_CACHE_NAME = re.compile(r"__pycache__|\.cache|\.vite.*|\.tmp|target")


@dataclass(frozen=True)
class Dependencies:
    setup: str
    relock: str = ""
    lendable: dict[str, Path] = field(default_factory=dict)
    lendable_inputs: str = ""
    """The inputs for which `lendable` stands in for set-up."""

    @classmethod
    def find(cls, paths: TeamPaths, config: Config, *, lends: bool) -> "Dependencies":
        root = paths.repo.root
        recipe = detect(root)
        setup = recipe.setup if config.setup is None else config.setup
        lendable = dict(_ignored_folders(paths.repo.git, root)) if lends else {}
        if not setup:
            return cls(setup, recipe.relock, lendable)
        if setup != recipe.setup or not all(folder in lendable for folder in recipe.installs):
            return cls(setup, recipe.relock)
        now = digest_of_inputs(paths.repo.git, Tree(root, root), setup)
        return cls(setup, recipe.relock, lendable, _inputs_when_installed(paths, lendable, now))


def digest_of_inputs(git: Git, files: Tree, setup: str) -> str:
    """Of the manifests, the lock files, and any script that the command names."""
    words = {*re.findall(r"\w[\w./-]*|\.\w[\w./-]*", setup.replace("make ", "Makefile "))}
    scripts = [word for word in words if _is_file(files, word)]
    names = tracked_files(git, scripts, named=INPUTS)
    digest = hashlib.sha256(setup.encode())
    for name in names:
        digest.update(os.fsencode(name) + hashlib.sha256(files.read_if_there(name)).digest())
    return digest.hexdigest()


def untracked(worktree: Worktree) -> set[str]:
    """Ignored and dependency folders whole, and other files one by one."""
    git, folders = worktree.timed_git, [f"{name}/" for name in (*FOLDERS, "*.egg-info")]
    return {*untracked_files(git, also_ignore=folders), *ignored_paths(git, folders)}


def record_setup(slot: Slot, outputs: set[str], inputs: str) -> None:
    files = Tree(slot.tree, slot.tree)
    kept = sorted(name for name in outputs if "__pycache__" not in name and files.status(name))
    slot.update(setup_inputs=inputs, setup_outputs=kept, setup_ended_ns=time.time_ns())


def is_set_up(slot: Slot, inputs: str, *, pristine: bool) -> bool:
    """With `pristine`, output that an earlier command wrote to does not count."""
    files, outputs = Tree(slot.tree, slot.tree), slot.state.setup_outputs
    if slot.state.setup_inputs != inputs or not all(map(files.status, outputs)):
        return False
    ended = slot.state.setup_ended_ns
    return not (pristine and any(_written_since(slot.tree / name, ended) for name in outputs))


def kept_between_leases(slot: Slot) -> list[str]:
    build_cache = ["target"] if (slot.tree / "Cargo.toml").exists() else []
    return [*slot.state.setup_outputs, *build_cache]


def left_out(slot: Slot) -> Iterator[str]:
    """What is no part of the work, even where the project does not ignore it."""
    yield from slot.state.left_out
    files = Tree(slot.tree, slot.tree)
    for name in slot.state.setup_outputs:
        status = None if name.endswith("/") else files.status(name)
        as_it_was = status and status.st_ctime_ns <= slot.state.setup_ended_ns
        if as_it_was or INSTALLED.fullmatch(name):
            yield name


def _written_since(path: Path | os.DirEntry[str], moment_ns: int) -> bool:
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode):
        return status.st_ctime_ns > moment_ns
    if _CACHE_NAME.fullmatch(path.name):
        return False
    with os.scandir(path) as entries:
        return any(_written_since(entry, moment_ns) for entry in entries)


def _is_file(files: Tree, name: str) -> bool:
    return ".." not in name and bool(files.status(name)) and not files.is_folder(name)


def _ignored_folders(git: Git, root: Path) -> Iterator[tuple[str, Path]]:
    tracked = tracked_files(git)
    manifests = (name for name in tracked if name.endswith(("package.json", ".toml", ".txt")))
    for parent in sorted({".", *(os.path.dirname(name) or "." for name in manifests)}):
        for name in (str(PurePosixPath(parent, folder)) for folder in FOLDERS):
            if (root / name).is_dir() and not any(f"{x}/".startswith(f"{name}/") for x in tracked):
                yield name, (root / name).resolve()


def _inputs_when_installed(paths: TeamPaths, folders: dict[str, Path], now: str) -> str:
    """Landing changes the checkout's manifests, and leaves its folders as they were."""
    record = paths.workspaces.parent / "lent.json"
    installed = {
        str(place): place.stat().st_mtime_ns
        for folder in folders.values()
        for mark in _TOUCHED_BY_AN_INSTALL
        for place in folder.glob(mark)
    }
    with suppress(OSError, ValueError, KeyError):
        earlier = json.loads(record.read_bytes())
        if earlier["installed"] == installed:
            return str(earlier["inputs"])
    write_json(record, {"version": 1, "installed": installed, "inputs": now})
    return now
