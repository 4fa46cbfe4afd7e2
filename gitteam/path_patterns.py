"""Matches paths against the patterns that people write in scopes and settings."""

import re
from collections.abc import Iterable
from typing import Any

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# In the regular expression that pathspec makes: a `*`, and what follows it up to the name's next.
_STAR_TO_STAR = re.compile(
    r"\[\^/\]\*((?:\\.|\[\^?+\]?+[^\]]*+\](?![*+])|[^\\\[/(])*+)(?=\[\^/\]\*)"
)
_ANY_FOLDERS = "(?:/.+)?"
"""This is what pathspec makes of a `/**` in the middle of a pattern."""


class _Pattern(GitIgnoreSpecPattern):
    """Never tries a `*` or `**` again once the next is reached. That takes exponential time."""

    @classmethod
    def pattern_to_regex(cls, pattern: Any) -> tuple[Any, bool | None]:
        source, includes = super().pattern_to_regex(pattern)
        if not source:
            return source, includes
        first, *rest = _STAR_TO_STAR.sub(r"(?>[^/]*?\1)", source).split(_ANY_FOLDERS)
        middle = (f"(?>(?:/.+?)??{part}(?=/))" for part in rest[:-1])
        last = (_ANY_FOLDERS + part for part in rest[-1:])
        return "".join([first, *middle, *last]), includes


def path_patterns(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Read patterns as `.gitignore` does, except that `./` stands for the repository's root."""
    return GitIgnoreSpec.from_lines(map(_from_the_root, patterns), _Pattern)


def _from_the_root(pattern: str) -> str:
    return "*" if pattern in (".", "./") else re.sub(r"^(!?)\./", r"\1/", pattern)
