"""The steps of a fast-forward, for a caller that moves the files and the ref itself."""

import os
from collections.abc import Collection
from typing import NamedTuple

from gitteam.git.command import Git
from gitteam.git.diffs import raw_listing
from gitteam.git.object_reader import known_id
from gitteam.git.process import attempt, failure, fields, raw

SUBMODULE_MODE = "160000"
_ABSENT_MODE = "000000"
_MOST_PATHS_NAMED = 20
"""git matches each named path against each file, so for more it is quicker to look at all."""


class ChangedEntry(NamedTuple):
    """Each side is a mode and an object id with a space between, or "" if the path is absent."""

    old: str
    new: str


class EditedEntry(NamedTuple):
    staged: str
    """The index's mode and object id, or "" if it lacks the path."""
    is_only_missing: bool
    """The file was deleted, and nothing is staged."""


class CheckoutStatus(NamedTuple):
    branch: str
    commit: str
    edits: dict[str, EditedEntry]


def changed_entries(git: Git, old: str, new: str) -> dict[str, ChangedEntry]:
    rows = raw_listing(git, old, new)
    changes = {}
    for row, path in zip(rows[::2], rows[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = row.removeprefix(":").split()
        changes[path] = ChangedEntry(_entry(old_mode, old_id), _entry(new_mode, new_id))
    return changes


def checkout_status(git: Git, paths: Collection[str] = ()) -> CheckoutStatus:
    """Read HEAD, and the tracked paths that have changes, staged or not.

    Given `paths`, it may leave out the others.
    """
    options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uno")
    headers, edits = {}, {}
    for row in fields(git, "status", *options, "--ignore-submodules=dirty", "--", *_few(paths)):
        if row.startswith("# "):
            _, name, value = row.split(" ", 2)
            headers[name] = value
        elif row.startswith("1 "):
            _, letters, _, _, mode, _, _, object_id, path = row.split(" ", 8)
            edits[path] = EditedEntry(_entry(mode, object_id), letters == ".D")
    return CheckoutStatus(headers["branch.head"], headers["branch.oid"], edits)


def head_contains(git: Git, commit: str) -> bool:
    """Unlike `is_ancestor`, raise if git fails for any reason but that either does not exist."""
    if known_id(git, "HEAD") == commit:
        return True
    result = attempt(git, "merge-base", "--is-ancestor", commit, "HEAD")
    if result.returncode not in (0, 1) and b"Not a valid" not in result.stderr:
        raise failure(result)
    return result.returncode == 0


def check_switch_files(git: Git, old: str, new: str) -> None:
    """Raise if git would refuse to take the index and the files from `old` to `new`."""
    raw(git, "read-tree", "--dry-run", "-m", "-u", old, new)


def refresh_index(git: Git, paths: Collection[str]) -> None:
    """Record the times and sizes of these files. If this fails, git compares contents later."""
    if pathspecs := _few(paths):
        attempt(git, "add", "--refresh", "--", *pathspecs)
    else:
        attempt(git, "update-index", "-q", "--ignore-submodules", "--refresh")


def index_entries(git: Git) -> dict[str, str]:
    rows = (row.split("\t", 1) for row in fields(git, "ls-files", "-z", "--stage"))
    return {path: details.rpartition(" ")[0] for details, path in rows}


def reset_index_entries(git: Git, paths: Collection[str]) -> None:
    """Make the index agree with HEAD on these paths. No file changes."""
    if paths:
        options = ("-q", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul")
        listing = os.fsencode("\0".join(paths))
        raw(git.with_env(GIT_LITERAL_PATHSPECS="1"), "reset", *options, "HEAD", stdin=listing)


def has_staged_changes(git: Git) -> bool:
    return bool(raw(git, "diff-index", "--cached", "--name-only", "HEAD", "--"))


def forget_merge(git: Git) -> None:
    """Forget the merge that is in progress. The index and the files stay as they are."""
    raw(git, "merge", "--quit")


def _few(paths: Collection[str]) -> list[str]:
    return [f":(top,literal){path}" for path in paths] if len(paths) <= _MOST_PATHS_NAMED else []


def _entry(mode: str, object_id: str) -> str:
    return "" if mode == _ABSENT_MODE else f"{mode} {object_id}"
