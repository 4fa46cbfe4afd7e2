"""Merging two commits into a tree, or three texts into one."""

import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitteam.git.command import DRIVER_FAILED, Git
from gitteam.git.index import entry_path
from gitteam.git.process import attempt, failure, raw
from gitteam.git.repo import Repo

DRIVER_CONFLICT = 3
"""The exit code for a conflict of the driver in `large_merges`. With 1, Python has crashed."""
LARGE_FILE_BYTES = 1 << 20
"""git's own merge takes forty times a file's size in memory."""
_MOST_CONFLICTS = 127


class MergedTree(NamedTuple):
    tree: str
    """Its files hold conflict markers, unless the merge is clean."""
    is_clean: bool
    conflicts: list[str]
    """May be empty although the merge is not clean, as when a renamed folder is the cause."""
    unmerged: tuple[str, ...] = ()
    """Each side's version of each conflict, as an index entry: `MODE ID STAGE<tab>PATH`."""


class MergedText(NamedTuple):
    text: bytes
    is_clean: bool


def needs_merge_in_parts(repo: Repo, ours: str, theirs: str) -> bool:
    """Tell whether either commit has changed a large file since the two forked."""
    if "merge.default" in repo.settings:  # The user's own driver merges every file.
        return False
    # `--missing` keeps a partial clone from fetching every version in between.
    options = ("--objects", "--quiet", "--missing=allow-any")
    only_large = (f"--filter=blob:limit={LARGE_FILE_BYTES}", "--filter-print-omitted")
    return bool(raw(repo.git, "rev-list", *options, *only_large, f"{ours}...{theirs}"))


def merge_tree(git: Git, ours: str, theirs: str, *, in_parts: bool = False) -> MergedTree:
    """Merge two commits without changing any file, index or ref.

    `in_parts` saves memory, but makes git write temporary files in its folder.
    """
    if in_parts:
        driver = f"merge.gitteam-parts.driver={_driver_command(ours, theirs)}"
        git = git.with_settings(driver, "merge.default=gitteam-parts")
    options = ("--write-tree", "--no-messages", "-z")
    result = attempt(git, "merge-tree", *options, ours, theirs)
    # git takes a merge driver that could not run for a conflict, and leaves no markers.
    if result.returncode > 1 or not result.stdout or DRIVER_FAILED.encode() in result.stderr:
        raise failure(result)
    tree, *unmerged = filter(None, os.fsdecode(result.stdout).split("\0"))
    conflicts = list(dict.fromkeys(map(entry_path, unmerged)))
    return MergedTree(tree, result.returncode == 0, conflicts, tuple(unmerged))


def merge_texts(
    git: Git,
    versions: Sequence[tuple[str, bytes]],
    *,
    with_base: bool = False,
    marker_size: int = 7,
) -> MergedText:
    """Merge our version, the base and theirs, each given with its label.

    `with_base` makes each conflict show the base's lines too, whatever the user's settings say.
    """
    options = ["--stdout", f"--marker-size={marker_size}"]
    if with_base:
        options.append("--diff3")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, (_, text) in zip(paths, versions, strict=True):
            path.write_bytes(text)
        labels = (f"-L{label}" for label, _ in versions)
        result = attempt(git, "merge-file", *options, *labels, *map(str, paths))
    if result.returncode > _MOST_CONFLICTS:  # Up to there, the exit code counts the conflicts.
        raise failure(result)
    return MergedText(result.stdout, result.returncode == 0)


def _driver_command(ours: str, theirs: str) -> str:
    program = shlex.join([sys.executable, "-P", "-m", "gitteam.git.large_merges"])
    # Python must not start in a worktree, where a relative PYTHONPATH would find agents' files.
    return (
        f'from=$PWD; cd / && {program.replace("%", "%%")} "$from" %A %O %B {ours} {theirs}; '
        f"case $? in 0) exit 0;; {DRIVER_CONFLICT}) exit 1;; esac; "
        f"echo {DRIVER_FAILED} merge driver for large files >&2; exit 1"
    )
