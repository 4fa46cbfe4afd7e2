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


class _Pattern(GitIgnoreSpecPattern):
    """Never tries a `*` again once the next is reached. Many would take exponential time."""

    @classmethod
    def pattern_to_regex(cls, pattern: Any) -> tuple[Any, bool | None]:
        source, includes = super().pattern_to_regex(pattern)
        return source and _STAR_TO_STAR.sub(r"(?>[^/]*?\1)", source), includes


def path_patterns(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Read patterns as `.gitignore` does, except that `./` stands for the repository's root."""
    return GitIgnoreSpec.from_lines(map(_from_the_root, patterns), _Pattern)


def _from_the_root(pattern: str) -> str:
    return "*" if pattern in (".", "./") else re.sub(r"^(!?)\./", r"\1/", pattern)
