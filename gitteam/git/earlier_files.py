"""Makes trees in which some files are as they were in an earlier commit."""

import os
import tempfile
from collections.abc import Container, Iterable
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.process import raw, run


def tree_without(git: Git, tip: str, mark: str) -> str | None:
    """Undo every change to each file from the first commit on whose message has `mark`.

    Return None if no commit in the history of `tip` has it.
    """
    commits = raw(git, "rev-list", "--topo-order", "-F", f"--grep={mark}", tip, "--")
    if not commits:
        return None
    options = ("--stdin", "-r", "-z", "--root", "-m", "--no-renames", "--no-commit-id")
    listing = raw(git, "diff-tree", *options, "--ignore-submodules=none", stdin=commits)
    return _with_entries(git, tip, _old_entries(listing).values())


def tree_keeping_only(git: Git, old: str, new: str, paths: Container[str]) -> str:
    """Undo every change from `old` to `new`, except in `paths`."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    entries = _old_entries(raw(git, "diff-tree", *options, new, old))  # These are as in `new`.
    kept = (entry for name, entry in entries.items() if os.fsdecode(name) in paths)
    return _with_entries(git, old, kept)


def _old_entries(listing: bytes) -> dict[bytes, bytes]:
    """Map each path in diff-tree's output to an index entry for its old side."""
    items = listing.split(b"\0")[:-1]
    entries = {}  # Of several commits the oldest comes last, so its entry stays.
    for row, name in zip(items[::2], items[1::2], strict=True):
        old_mode, _, old_id, *_ = row.removeprefix(b":").split()
        entries[name] = b"%s %s\t%s\0" % (old_mode, old_id, name)
    return entries


def _with_entries(git: Git, commit: str, entries: Iterable[bytes]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        git = git.with_env(GIT_INDEX_FILE=str(Path(folder, "index")))
        git = git.with_settings("core.splitIndex=false", "index.sparse=false")
        run(git, "read-tree", commit)
        raw(git, "update-index", "-z", "--index-info", stdin=b"".join(entries))
        return run(git, "write-tree")
