"""Runs a driver with the user's keys, sockets and network, but without what agents have written."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from gitteam.data_folders import listed_folders
from gitteam.errors import GitteamError
from gitteam.sandbox.base import Stdio
from gitteam.sandbox.hiding import Launcher
from gitteam.workspace.drivers.runner import unopened_files

_MISSING_MODULE = re.compile("No module named|Cannot find module")


@dataclass(frozen=True)
class UserRights:
    launcher: Launcher
    checkout: Path
    hidden: list[Path]
    files: Path
    env: dict[str, str]

    async def run(self, command: str, stdio: Stdio, *, timed: bool = True) -> int:
        """There is no time limit of its own, because it may wait for a passphrase."""
        return await self.launcher.run(["/bin/sh", "-c", command], self.files, self.env, stdio)

    def names_a_withheld_file(self, errors: str) -> bool:
        unopened = unopened_files(errors, self.checkout)
        is_named = any(_is_inside(file, self.hidden) for file in unopened)
        return is_named or bool(_MISSING_MODULE.search(errors))


@asynccontextmanager
async def open_user_rights(checkout: Path, git_dir: Path) -> AsyncIterator[UserRights]:
    git_dir = git_dir.resolve()
    hidden = sorted({f.resolve() for f in _agents_folders(checkout, git_dir) if f.is_dir()})
    with tempfile.TemporaryDirectory(prefix="gitteam-driver-") as name:
        scratch = Path(name).resolve()
        files = scratch / "files"
        files.mkdir()
        (files / ".git").symlink_to(git_dir)
        # Under Landlock, a new file cannot be read in a folder that holds a hidden one.
        tempfile.tempdir = str(scratch)
        path = [each for each in os.get_exec_path() if not _is_inside(Path(each), hidden)]
        env = {
            **os.environ,
            "PATH": os.pathsep.join(path),
            "TMPDIR": str(scratch),
            "GIT_DIR": str(git_dir),
            "GIT_WORK_TREE": str(files),
        }
        launcher = _launcher(checkout, hidden, [git_dir, scratch])
        yield UserRights(launcher, checkout, hidden, files, env)


def _agents_folders(checkout: Path, git_dir: Path) -> Iterator[Path]:
    """Yield every checkout in which a change may land, and the folders of the workspaces."""
    yield checkout
    # The git folder of a submodule is inside that of its project.
    for folder in (git_dir, *git_dir.parents):
        if folder == git_dir or folder.name == ".git":
            yield from listed_folders(folder)
            for link in folder.glob("worktrees/*/gitdir"):
                yield (link.parent / os.fsdecode(link.read_bytes()).removesuffix("\n")).parent
        if folder.name == ".git":
            yield folder.parent


def _launcher(checkout: Path, hidden: list[Path], kept: list[Path]) -> Launcher:
    try:
        return Launcher.hiding(hidden, kept)
    except GitteamError:
        from gitteam.config import load_config

        if load_config(checkout).sandbox == "none":
            return Launcher()
        raise


def _is_inside(path: Path, folders: list[Path]) -> bool:
    return any(map(Path(os.path.realpath(path)).is_relative_to, folders))
