"""Merging two commits into a tree, and fast-forwarding a checkout."""

import os
import re
import subprocess
import tempfile
from typing import NamedTuple

from gitteam.git.command import DRIVER_FAILED, Git
from gitteam.git.process import attempt, failure, start

_FAST_FORWARD = (
    *("merge", "--ff-only", "--strategy=ort", "--no-overwrite-ignore", "--no-autostash"),
    *("--no-verify-signatures", "--no-stat", "--no-progress"),
)


class MergedTree(NamedTuple):
    tree: str
    """Its files hold conflict markers, unless the merge is clean."""
    is_clean: bool
    conflicts: list[str]
    """May be empty although the merge is not clean, as when a renamed folder is the cause."""


class FastForwardRefused(NamedTuple):
    files_in_the_way: list[str]
    stderr: str


def merge_tree(git: Git, ours: str, theirs: str) -> MergedTree:
    """Merge two commits without changing any file, index or ref."""
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    result = attempt(git, "merge-tree", *options, ours, theirs)
    # git takes a merge driver that could not run for a conflict, and leaves no markers.
    if result.returncode > 1 or not result.stdout or DRIVER_FAILED.encode() in result.stderr:
        raise failure(result)
    tree, *conflicts = filter(None, os.fsdecode(result.stdout).split("\0"))
    return MergedTree(tree, result.returncode == 0, conflicts)


def merge_fast_forward(git: Git, branch: str, commit: str, lock: int) -> str | FastForwardRefused:
    """Fast-forward the checked-out `branch`, and return the commit that git moved it from.

    git inherits the file descriptor `lock`, and so holds that lock even if gitteam is killed.
    """
    git = git.with_settings("core.abbrev=no").with_env(
        GIT_REFLOG_ACTION="gitteam", GIT_MERGE_VERBOSITY="2", GITTEAM_NOTHING=""
    )
    arguments = (f"--config-env=branch.{branch}.mergeOptions=GITTEAM_NOTHING", *_FAST_FORWARD)
    # git writes to a file: a pipe would break when gitteam is killed, and stop git halfway.
    with tempfile.TemporaryFile() as file:
        streams = {"stdin": subprocess.DEVNULL, "stdout": file.fileno(), "stderr": file.fileno()}
        start(git, *arguments, commit, pass_fds=(lock,), **streams).wait()
        file.seek(0)
        output = os.fsdecode(file.read())
    if moved := re.search(r"^Updating (\w+)\.\..*^Fast-forward$", output, re.M | re.S):
        return moved[1]
    stderr = re.sub(r"^Updating .*\n", "", output, flags=re.M).strip()
    return FastForwardRefused(re.findall(r"^\t(.+)$", output, re.M), stderr)
