"""Makes a tree in which the files that certain commits changed are as they were before."""

import tempfile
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
    items = listing.split(b"\0")[:-1]
    entries = {}  # The oldest commit comes last, so its entry stays.
    for row, name in zip(items[::2], items[1::2], strict=True):
        old_mode, _, old_id, *_ = row.removeprefix(b":").split()
        entries[name] = b"%s %s\t%s\0" % (old_mode, old_id, name)
    with tempfile.TemporaryDirectory() as folder:
        git = git.with_env(GIT_INDEX_FILE=str(Path(folder, "index")))
        git = git.with_settings("core.splitIndex=false", "index.sparse=false")
        run(git, "read-tree", tip)
        raw(git, "update-index", "-z", "--index-info", stdin=b"".join(entries.values()))
        return run(git, "write-tree")
