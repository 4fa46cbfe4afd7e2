"""Clears away a `git merge` of the user's that failed on a landing's lock.

An older git, such as 2.39, takes a locked index for a conflict. It records a merge in progress
although it has merged nothing, and a commit would then drop all that the other branch changed.
"""

from contextlib import suppress
from pathlib import Path

from gitteam.git import fast_forward
from gitteam.git.command import Git, GitError


def forget_failed_merge(git: Git, git_dir: Path) -> None:
    """Call this while the landing holds the index's lock, and the index agrees with HEAD again."""
    # There is usually no MERGE_HEAD. And no failure here may keep the index locked.
    with suppress(FileNotFoundError, GitError):
        began = (git_dir / "MERGE_HEAD").stat().st_mtime_ns
        locked = (git_dir / "index.lock").stat().st_ctime_ns
        if began >= locked and not fast_forward.has_staged_changes(git):
            fast_forward.forget_merge(git)
