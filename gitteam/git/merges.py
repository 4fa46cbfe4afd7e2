"""Merging two commits into a tree, or three texts into one."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitteam.git.command import DRIVER_FAILED, Git
from gitteam.git.process import attempt, failure

_MOST_CONFLICTS = 127


class MergedTree(NamedTuple):
    tree: str
    """Its files hold conflict markers, unless the merge is clean."""
    is_clean: bool
    conflicts: list[str]
    """May be empty although the merge is not clean, as when a renamed folder is the cause."""


def merge_tree(git: Git, ours: str, theirs: str) -> MergedTree:
    """Merge two commits without changing any file, index or ref."""
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    result = attempt(git, "merge-tree", *options, ours, theirs)
    # git takes a merge driver that could not run for a conflict, and leaves no markers.
    if result.returncode > 1 or not result.stdout or DRIVER_FAILED.encode() in result.stderr:
        raise failure(result)
    tree, *conflicts = filter(None, os.fsdecode(result.stdout).split("\0"))
    return MergedTree(tree, result.returncode == 0, conflicts)


def merge_texts(git: Git, versions: Sequence[tuple[str, bytes]]) -> bytes:
    """Merge our version, the base and theirs, each given with its label."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, (_, text) in zip(paths, versions, strict=True):
            path.write_bytes(text)
        labels = (f"-L{label}" for label, _ in versions)
        result = attempt(git, "merge-file", "--stdout", *labels, *map(str, paths))
    if result.returncode > _MOST_CONFLICTS:  # Up to there, the exit code counts the conflicts.
        raise failure(result)
    return result.stdout
