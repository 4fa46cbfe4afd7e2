"""Landlock's rules can only allow a path, so hiding one means allowing everything around it."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path


def visible_paths(paths: Iterable[Path], hidden: Collection[Path]) -> Iterator[str]:
    """Split `paths` into the parts that hold nothing hidden. These are real paths."""
    secrets = set(hidden)
    above_secrets = {folder for secret in secrets for folder in secret.parents}
    remaining = [path.resolve() for path in paths]
    while remaining:
        path = remaining.pop()
        if path in secrets:
            continue
        if path in above_secrets:
            remaining += [child for child in path.glob("*") if not child.is_symlink()]
        else:
            yield str(path)
