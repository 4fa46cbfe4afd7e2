"""Checkouts: listing and adding them, and updating, inspecting and searching their files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gitteam.git.command import Git
from gitteam.git.process import attempt, fields, optional, raw, run


class WorktreeEntry(NamedTuple):
    folder: Path
    ref: str | None
    is_bare: bool


class Head(NamedTuple):
    git_dir: Path
    ref: str


def list_worktrees(git: Git) -> list[WorktreeEntry]:
    """The main worktree comes first."""
    found = []
    for entry in run(git, "worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        facts = dict(fact.partition(" ")[::2] for fact in entry.split("\0"))
        found.append(WorktreeEntry(Path(facts["worktree"]), facts.get("branch"), "bare" in facts))
    return found


def is_checked_out(git: Git, ref: str) -> bool:
    common = git.common_dir
    if not common or (common / "reftable").is_dir():
        return any(worktree.ref == ref for worktree in list_worktrees(git))
    heads = (common / "HEAD", *common.glob("worktrees/*/HEAD"))
    return any(head.read_bytes().strip() == os.fsencode(f"ref: {ref}") for head in heads)


def git_dir_and_head(git: Git) -> Head | None:
    """Return this worktree's git directory and the ref it is on, or None if git cannot tell."""
    answer = optional(git, "rev-parse", "--absolute-git-dir", "--symbolic-full-name", "HEAD")
    if answer is None:
        return None
    git_dir, _, ref = answer.rpartition("\n")
    return Head(Path(git_dir), ref)


def add_worktree(git: Git, folder: Path, branch: str, create_at: str | None = None) -> None:
    where = ("-b", branch, str(folder), create_at) if create_at else (str(folder), branch)
    run(git, "worktree", "add", "--quiet", "--force", *where)


def reconnect_worktree(git: Git, folder: Path) -> None:
    """Update the links between the repository and a worktree, in case either was moved."""
    attempt(git, "worktree", "repair", str(folder))


def force_detached_checkout(git: Git, commit: str) -> None:
    run(git, "checkout", "-qf", "--detach", commit)


def reset_files(git: Git, commit: str) -> None:
    """Make the index and the tracked files those of `commit`, dropping edits. HEAD stays."""
    raw(git, "read-tree", "--reset", "-u", commit)


def switch_files(git: Git, old: str, new: str) -> None:
    """Take the index and the files from `old` to `new`, keeping edits. HEAD stays."""
    raw(git, "read-tree", "-m", "-u", old, new)


def uncommitted_files(git: Git) -> list[str]:
    """List the tracked files that have changes, staged or not."""
    return [row[3:] for row in fields(git, "status", "--porcelain", "-z", "--no-renames", "-uno")]


def status(git: Git, paths: Sequence[str]) -> list[str]:
    """Return an entry for the branch, then one for each changed, untracked or ignored path."""
    options = ("--porcelain", "-z", "--branch", "--no-ahead-behind", "--ignored", "-uall")
    return fields(git.with_env(GIT_LITERAL_PATHSPECS="1"), "status", *options, "--", *paths)


def tracked_file_matches(git: Git, name: str, pattern: str) -> bool:
    """Tell whether a tracked file of this name, in any folder, has a line that matches."""
    return bool(optional(git, "grep", "-E", pattern, "--", f":(glob)**/{name}"))
