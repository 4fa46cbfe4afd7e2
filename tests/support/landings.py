"""Landings to try, and everything about a checkout that one could change."""

import os
import subprocess
import sys
from contextlib import contextmanager

from gitteam.board.task import Landing
from tests.support.project import need


def landing_of(rig, files):
    parent = rig.tip
    return landing_between(parent, rig.commit(files, parent))


def landing_between(parent, commit):
    proof = dict.fromkeys(("tree", "submission", "ci_command", "ci_outcome", "verdict"), "")
    return Landing(commit=commit, parent=parent, target="main", **proof)


def land_command(landing):
    """A program that lands in its current folder, and prints the result."""
    script = (
        "import asyncio; from gitteam.board.task import Landing\n"
        "from gitteam.git.repo import Repo\n"
        "from gitteam.gate.landers.local import LocalLander\n"
        "from gitteam.paths import TeamPaths\n"
        f"print(asyncio.run(LocalLander(TeamPaths(Repo.discover()), 'main').land({landing!r})))"
    )
    return [sys.executable, "-P", "-c", script]


@contextmanager
def mounted(folder, *arguments):
    need(subprocess.run(["mount", *arguments, folder]).returncode == 0, "the right to mount")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def files_of(root):
    """Return each file's content, link's target or folder's `None`, by path. A `*` marks +x."""
    found = {}
    for path in root.rglob("*"):
        name = path.relative_to(root)
        if ".git" in name.parts:
            continue
        if path.is_symlink():
            found[str(name)] = os.readlink(path)
        elif path.is_dir():
            found[str(name)] = None
        else:
            found[f"{name}{'*' if path.stat().st_mode & 0o100 else ''}"] = path.read_bytes()
    return found


def state_of(project):
    return {
        "files": files_of(project.root),
        "status": project.git("--no-optional-locks", "status", "--porcelain", "--ignored"),
        "index": project.git("ls-files", "-st"),
        "refs": project.git("for-each-ref"),
        "stash": project.git("stash", "list"),
        "left over": sorted(path.name for path in project.root.glob(".git/gitteam-landing*")),
    }
