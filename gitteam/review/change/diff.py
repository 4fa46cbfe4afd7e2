"""Reads a change as one patch per file, and splits a large change among reviewers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from gitteam.git.diffs import TOO_LARGE, file_patches
from gitteam.git.repo import Repo
from gitteam.workspace.reading.commit_files import objects_git

PART_CHARS = 150_000
"""This is about 40,000 tokens, which leaves a reviewer most of its context to read other files."""
MAX_PATCH_CHARS = 2_000_000
MAX_GENERATED_PATCH_CHARS = 10_000
REVIEWED_BEFORE = "reviewed before"

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_GENERATED = {
    "lock file": ("*.lock", "*-lock.json", "*-lock.yaml", "*.lockfile", "go.sum", "pylock.toml"),
    "generated file": ("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.pb.go", "*_pb2.py"),
}


@dataclass(frozen=True)
class FileChange:
    path: str
    old_path: str
    status: str
    patch: str
    left_out: str = ""
    """Why the patch is withheld, if it is."""

    def lines(self, sign: str) -> list[str]:
        """Return the text of the added ("+") or removed ("-") lines."""
        hunks = self.patch.partition("\n@@")[2]
        return [line[1:] for line in hunks.split("\n") if line.startswith(sign)]

    def hunks(self, *, old: bool = False) -> list[range]:
        """Return the line numbers that the patch shows, in the new file or the old."""
        sides = (found[:2] if old else found[2:] for found in _HUNK.findall(self.patch))
        return [range(int(start), int(start) + int(count or 1)) for start, count in sides]

    @cached_property
    def skip_reason(self) -> str | None:
        if self.left_out:
            return self.left_out
        if "\nBinary files " in f"\n{self.patch}":
            return "binary file"
        if len(self.patch) > MAX_PATCH_CHARS or f"\n{TOO_LARGE}\n" in self.patch:
            return "its diff is too large"
        if len(self.patch) > MAX_GENERATED_PATCH_CHARS and generated_kind(self.old_path):
            return generated_kind(self.path)
        return None


def generated_kind(path: str) -> str | None:
    """Say what kind of generated file has such a name, if any does."""
    matches = PurePosixPath(path).match
    return next((kind for kind, globs in _GENERATED.items() if any(map(matches, globs))), None)


def read_changes(repo: Repo, base: str, head: str, paths: Sequence[str] = ()) -> list[FileChange]:
    return [FileChange(*each) for each in file_patches(objects_git(repo), base, head, paths)]


def split(changes: Sequence[FileChange], limit: int = PART_CHARS) -> Iterator[list[FileChange]]:
    """Split the files that are not skipped, in order, into parts of about `limit` characters."""
    part: list[FileChange] = []
    room = limit
    for change in changes:
        if change.skip_reason:
            continue
        for piece in _pieces(change, limit):
            if len(piece.patch) > room and part:
                yield part
                part, room = [], limit
            part.append(piece)
            room -= len(piece.patch)
    yield part


def _pieces(change: FileChange, limit: int) -> Iterator[FileChange]:
    """Cut a long patch into pieces: before a hunk if one is near, or else at the end of a line."""
    remaining, heading = change.patch, ""
    while len(remaining) > limit:
        newline = remaining.rfind("\n@@", limit // 2, limit)
        if newline < 0:
            newline = remaining.rfind("\n", limit // 2, limit)
        cut = newline + 1 if newline >= 0 else limit
        yield replace(change, patch=heading + remaining[:cut])
        remaining, heading = remaining[cut:], f"[the diff of {change.path}, continued]\n"
    yield replace(change, patch=heading + remaining)
