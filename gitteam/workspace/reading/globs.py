"""Matches paths against globs, which are gitignore patterns with `{a,b}` choices."""

import re
from collections.abc import Callable, Iterable, Sequence

from gitteam.path_patterns import path_patterns
from gitteam.workspace.base import PathRefused

_BRACES = re.compile(r"\{([^{}]*)\}")
_LIST_ITEM = re.compile(r"(?:\{[^{}]*\}|[^\s,])+")
_MOST_CHOICES = 1000


def glob_matcher(patterns: Sequence[str], folder: str, root: str) -> Callable[[str], bool]:
    """Return a test of paths relative to `root`, for patterns that are relative to `folder`.

    A pattern that starts with `!` excludes.
    """
    wanted = [each.removeprefix(root) for each in patterns if not each.startswith("!")]
    unwanted = [each[1:].removeprefix(root) for each in patterns if each.startswith("!")]
    included, excluded = any_glob(wanted or ["*"]), any_glob(unwanted)

    def matches(name: str) -> bool:
        spellings = {name, name.removeprefix(f"{folder}/")}
        return any(map(included, spellings)) and not any(map(excluded, spellings))

    return matches


def any_glob(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a path matches one of the patterns."""
    lines = [line for each in patterns for line in (each, *_choices(each))]
    try:
        return path_patterns(lines).match_file
    except (ValueError, re.error) as error:
        raise PathRefused(f"That is not a valid glob: {error}.") from None


def split_globs(text: str) -> list[str]:
    """Split a list of globs at the commas and spaces that are outside braces."""
    return _LIST_ITEM.findall(text)


def _choices(pattern: str) -> list[str]:
    if not (found := _BRACES.search(pattern)):
        return [pattern]
    before, after = pattern[: found.start()], pattern[found.end() :]
    choices = [each for part in found[1].split(",") for each in _choices(before + part + after)]
    if len(choices) > _MOST_CHOICES:
        raise PathRefused(f"A glob's braces may make at most {_MOST_CHOICES:,} patterns.")
    return choices
