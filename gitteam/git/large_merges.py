"""A merge driver for large files. git's own merge takes forty times a file's size in memory.

It cuts the three versions at lines that neither side has changed, and gives git only small parts.
If it finds no such line in a large part that both sides changed, all of that part is one conflict.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from gitteam.git.command import Git
from gitteam.git.merges import DRIVER_CONFLICT, merge_texts

_PART_BYTES = 200_000
_CONTEXT_BYTES = 64
_BYTES_CHECKED_FOR_NUL = 8000
# Where in the base a cut is tried, in sixteenths.
_PLACES = (8, 7, 9, 6, 10, 5, 11, 4, 12)


@dataclass(frozen=True)
class Part:
    """Some bytes of an open file, which are never all in memory."""

    descriptor: int
    start: int
    size: int

    def before(self, position: int) -> "Part":
        return replace(self, size=min(position, self.size))

    def after(self, position: int) -> "Part":
        position = min(position, self.size)
        return replace(self, start=self.start + position, size=self.size - position)

    def read(self) -> bytes:
        return os.pread(self.descriptor, self.size, self.start)

    def chunks(self, overlap: int = 0) -> Iterator[bytes]:
        for position in range(0, self.size, _PART_BYTES):
            yield self.after(position).before(_PART_BYTES + overlap).read()

    def equals(self, other: "Part") -> bool:
        pairs = zip(self.chunks(), other.chunks(), strict=True)
        return self.size == other.size and all(one == another for one, another in pairs)

    def find(self, text: bytes) -> int | None:
        for number, chunk in enumerate(self.chunks(overlap=len(text))):
            if text in chunk:
                return number * _PART_BYTES + chunk.index(text)
        return None

    def find_only(self, text: bytes) -> int | None:
        """Return None also if the text is there more than once."""
        first = self.find(text)
        return first if first is not None and self.after(first + 1).find(text) is None else None


@dataclass
class MergeInParts:
    output: IO[bytes]
    our_label: str
    their_label: str
    is_clean: bool = True

    def write(self, ours: Part, base: Part, theirs: Part) -> None:
        if theirs.equals(base) or theirs.equals(ours):
            self.output.writelines(ours.chunks())
        elif ours.equals(base):
            self.output.writelines(theirs.chunks())
        elif max(ours.size, base.size, theirs.size) <= _PART_BYTES:
            self._write_merged_by_git(ours, base, theirs)
        elif cuts := _common_cut(ours, base, theirs):
            self.write(*map(Part.before, (ours, base, theirs), cuts))
            self.write(*map(Part.after, (ours, base, theirs), cuts))
        else:
            self._write_conflict(ours, theirs)

    def _write_merged_by_git(self, *parts: Part) -> None:
        labels = (self.our_label, "base", self.their_label)
        versions = [(label, part.read()) for label, part in zip(labels, parts, strict=True)]
        if any(b"\0" in text for _, text in versions):  # git would refuse them as binary.
            self._write_conflict(parts[0], parts[2])
            return
        merged = merge_texts(Git(Path("/")), versions)
        self.output.write(merged.text)
        self.is_clean &= merged.is_clean

    def _write_conflict(self, ours: Part, theirs: Part) -> None:
        self.is_clean = False
        for marker, part in ((f"<<<<<<< {self.our_label}\n", ours), ("=======\n", theirs)):
            self.output.write(marker.encode())
            self.output.writelines(part.chunks())
            if part.size and part.after(part.size - 1).read() != b"\n":
                self.output.write(b"\n")
        self.output.write(f">>>>>>> {self.their_label}\n".encode())


def _common_cut(ours: Part, base: Part, theirs: Part) -> tuple[int, int, int] | None:
    """Find a line's start in the base, and the same place in each side."""
    for place in _PLACES:
        start = max(base.size * place // 16, _CONTEXT_BYTES)
        line_end = base.after(start).find(b"\n")
        if line_end is None or (cut := start + line_end + 1) + _CONTEXT_BYTES > base.size:
            continue
        our_cut, their_cut = (_same_place(base, cut, side) for side in (ours, theirs))
        if our_cut is not None and their_cut is not None:
            return our_cut, cut, their_cut
    return None


def _same_place(base: Part, cut: int, side: Part) -> int | None:
    start, end = cut - _CONTEXT_BYTES, cut + _CONTEXT_BYTES
    if side.before(end).equals(base.before(end)):
        return cut
    growth = side.size - base.size
    if start + growth >= 0 and side.after(start + growth).equals(base.after(start)):
        return cut + growth
    context = base.before(end).after(start).read()
    if base.find_only(context) is None or (found := side.find_only(context)) is None:
        return None
    return found + _CONTEXT_BYTES


def merge_files(ours: Path, base: Path, theirs: Path, our_label: str, their_label: str) -> bool:
    """Write the result to `ours`, and tell whether it is clean. A binary file stays as it is."""
    with ours.open("rb") as one, base.open("rb") as two, theirs.open("rb") as three:
        parts = [Part(file.fileno(), 0, file.seek(0, os.SEEK_END)) for file in (one, two, three)]
        if any(b"\0" in part.before(_BYTES_CHECKED_FOR_NUL).read() for part in parts):
            return False
        with tempfile.TemporaryFile(dir=ours.parent) as output:
            merge = MergeInParts(output, our_label, their_label)
            merge.write(*parts)
            output.seek(0)
            with ours.open("wb") as result:
                shutil.copyfileobj(output, result)
    return merge.is_clean


if __name__ == "__main__":
    folder, our_name, base_name, their_name, *names = sys.argv[1:]
    files = Path(folder, our_name), Path(folder, base_name), Path(folder, their_name)
    sys.exit(0 if merge_files(*files, names[0], names[1]) else DRIVER_CONFLICT)
