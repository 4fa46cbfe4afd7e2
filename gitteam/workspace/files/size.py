"""Tells whether a worktree has so many files that a new checkout is worth avoiding."""

from pathlib import Path

LARGE_INDEX_BYTES = 400_000
"""git's index has this size at about 5,000 files."""


def is_large(index: Path) -> bool:
    try:
        return index.stat().st_size >= LARGE_INDEX_BYTES
    except FileNotFoundError:
        return False
