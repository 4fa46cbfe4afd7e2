"""Matches paths against the patterns that people write in scopes and settings."""

import re
from collections.abc import Iterable

from pathspec import GitIgnoreSpec


def path_patterns(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Read patterns as `.gitignore` does, except that `./` stands for the repository's root."""
    return GitIgnoreSpec.from_lines(map(_from_the_root, patterns))


def _from_the_root(pattern: str) -> str:
    return "*" if pattern in (".", "./") else re.sub(r"^(!?)\./", r"\1/", pattern)
