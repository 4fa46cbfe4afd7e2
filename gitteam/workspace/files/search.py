"""Globs and `git grep`, the same for a worktree and for a commit."""

import os
import re
from collections.abc import Callable, Sequence

from pathspec import GitIgnoreSpec

from gitteam.git.command import Git
from gitteam.workspace.base import PathRefused, Search

_SEARCH_SECONDS = 60
_PATHS_AT_ONCE = 2000
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_GREP_MODES = {"content": "-n", "files_with_matches": "-l", "count": "-c"}


def glob_matcher(pattern: str, folder: str, root: str) -> Callable[[str], bool]:
    """Tests paths from the root against a pattern that starts in `folder`."""
    if pattern.startswith(root + "/"):
        pattern, folder = pattern.removeprefix(root), "."
    try:
        spec = GitIgnoreSpec.from_lines(_expand_braces(pattern.removeprefix("./")))
    except (ValueError, re.error):
        raise PathRefused(f"`{pattern}` is not a valid glob.") from None
    return lambda name: spec.match_file(name.removeprefix(f"{folder}/"))


def git_grep(git: Git, search: Search, source: Sequence[str], paths: Sequence[str]) -> list[str]:
    """`source` is a commit, or the options that say which files to read."""
    options = ["-I", "--no-column", _GREP_MODES[search.mode], f"-C{search.context}"]
    options += ["-i"] * search.ignore_case
    arguments = [*options, "-e", search.pattern, *source, "--"]
    return [
        line
        for start in range(0, len(paths), _PATHS_AT_ONCE)
        for line in _matches(git, *arguments, *paths[start : start + _PATHS_AT_ONCE])
    ]


def _matches(git: Git, *arguments: str) -> list[str]:
    result = git.attempt("grep", "-P", *arguments, timeout=_SEARCH_SECONDS)
    if b"USE_LIBPCRE" in result.stderr:  # Apple's git has no Perl expressions.
        result = git.attempt("grep", "-E", *arguments, timeout=_SEARCH_SECONDS)
    if result.returncode > 1:
        raise PathRefused(f"The search failed: {os.fsdecode(result.stderr).strip()}")
    return result.stdout.decode(errors="replace").split("\n")[:-1]


def _expand_braces(pattern: str) -> list[str]:
    found = _BRACES.search(pattern)
    if not found:
        return [pattern]
    return [
        expanded
        for choice in found[1].split(",")
        for expanded in _expand_braces(pattern[: found.start()] + choice + pattern[found.end() :])
    ]
