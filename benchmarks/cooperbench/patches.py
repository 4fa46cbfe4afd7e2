"""Rebuilds the files that two patches change, without the project that they are for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

_FILE = re.compile(rb"^diff --git a/\S+ b/(\S+).*\n", re.MULTILINE)
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Hunk:
    start: int
    """The index of its first line in the old file."""
    lines: list[tuple[bytes, bytes]]
    """Each line's mark (a space, `+` or `-`) and text."""

    @property
    def old_lines(self) -> list[bytes]:
        return [text for mark, text in self.lines if mark != b"+"]

    @property
    def removed(self) -> list[int]:
        """The indexes, in the old file, of the lines that it removes."""
        marks = (mark for mark, _ in self.lines if mark != b"+")
        return [n for n, mark in enumerate(marks, self.start) if mark == b"-"]


def read_patch(path: Path) -> dict[str, list[Hunk]]:
    """Return the hunks of each file."""
    _, *pieces = _FILE.split(path.read_bytes())
    return {
        name.decode(): list(_hunks(text))
        for name, text in zip(pieces[::2], pieces[1::2], strict=True)
    }


def base_for(hunks: list[Hunk]) -> list[bytes]:
    """Put each hunk's old lines in their place, and a unique line wherever no hunk shows one."""
    known = {n: text for hunk in hunks for n, text in enumerate(hunk.old_lines, hunk.start)}
    return [known.get(n, b"unknown line %d\n" % n) for n in range(max(known, default=-1) + 1)]


def apply(base: list[bytes], hunks: list[Hunk]) -> list[bytes]:
    result, position = [], 0
    for hunk in hunks:
        result += base[position : hunk.start]
        position = hunk.start
        for mark, text in hunk.lines:
            if mark == b"+":
                result.append(text)
                continue
            if mark == b" ":
                result.append(base[position])
            position += 1
    return result + base[position:]


def _hunks(text: bytes) -> Iterator[Hunk]:
    _, *pieces = _HUNK.split(text)
    for start, count, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        # An editor may have stripped the space from an empty line of context.
        lines = (line or b" " for line in body.removesuffix(b"\n").split(b"\n"))
        in_hunk = takewhile(lambda line: line[:1] in b" +-\\", lines)
        marked = [(line[:1], line[1:] + b"\n") for line in in_hunk if line[:1] != b"\\"]
        # A hunk without old lines names the line before it.
        yield Hunk(int(start) if count == b"0" else int(start) - 1, marked)
