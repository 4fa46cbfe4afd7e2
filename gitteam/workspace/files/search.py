"""Matches globs and runs `git grep`, in the same way for a worktree and for a commit."""

import re
from collections.abc import Callable, Sequence

from pathspec import GitIgnoreSpec

from gitteam.git.command import Git, GitFailed
from gitteam.git.worktrees import grep
from gitteam.workspace.base import PathRefused, Search

_SEARCH_SECONDS = 60
_PATHS_PER_CALL = 2000
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def glob_matcher(pattern: str, folder: str, root: str) -> Callable[[str], bool]:
    """Return a test of paths relative to `root`, for a pattern that is relative to `folder`."""
    if pattern.startswith(root + "/"):
        pattern, folder = pattern.removeprefix(root), "."
    try:
        spec = GitIgnoreSpec.from_lines(_expand_braces(pattern.removeprefix("./")))
    except (ValueError, re.error):
        raise PathRefused(f"`{pattern}` is not a valid glob.") from None
    return lambda name: spec.match_file(name.removeprefix(f"{folder}/"))


def git_grep(
    git: Git, search: Search, paths: Sequence[str], *, commit: str = "", skip_ignored: bool = False
) -> list[str]:
    """Search `commit` or, without one, the files on disk."""
    lines = []
    for start in range(0, len(paths), _PATHS_PER_CALL):
        try:
            lines += grep(
                git.with_timeout(_SEARCH_SECONDS),
                search.pattern,
                paths[start : start + _PATHS_PER_CALL],
                commit=commit,
                skip_ignored=skip_ignored,
                mode=search.mode,
                context=search.context,
                ignore_case=search.ignore_case,
            )
        except GitFailed as error:
            raise PathRefused(f"The search failed: {error.stderr}") from None
    return lines


def _expand_braces(pattern: str) -> list[str]:
    found = _BRACES.search(pattern)
    if not found:
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    choices = (before + choice + after for choice in found[1].split(","))
    return [expanded for choice in choices for expanded in _expand_braces(choice)]
