"""Landlock's rules can only allow a path, so hiding one means allowing everything around it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


def visible_paths(paths: Iterable[Path], hidden: Sequence[Path]) -> Iterator[str]:
    """Split `paths` into the parts that hold nothing hidden. These are real paths."""
    for path in paths:
        real = path.resolve()
        if real in hidden:
            continue
        if any(secret.is_relative_to(real) for secret in hidden):
            children = [child for child in real.glob("*") if not child.is_symlink()]
            yield from visible_paths(children, hidden)
        else:
            yield str(real)
