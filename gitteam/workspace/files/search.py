"""Globs and `git grep`, the same for a worktree and for a commit."""

import re
from collections.abc import Callable, Sequence

from pathspec import GitIgnoreSpec

from gitteam.git.command import Git, GitFailed
from gitteam.git.worktrees import grep
from gitteam.workspace.base import PathRefused, Search

_SEARCH_SECONDS = 60
_PATHS_AT_ONCE = 2000
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def glob_matcher(pattern: str, folder: str, root: str) -> Callable[[str], bool]:
    """Tests paths from the root against a pattern that starts in `folder`."""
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
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        try:
            lines += grep(
                git.with_timeout(_SEARCH_SECONDS),
                search.pattern,
                paths[start : start + _PATHS_AT_ONCE],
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
    return [
        expanded
        for choice in found[1].split(",")
        for expanded in _expand_braces(pattern[: found.start()] + choice + pattern[found.end() :])
    ]
