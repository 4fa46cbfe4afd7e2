"""A change as a list of file patches, and its division among reviewers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from gitteam.git.diffs import file_patches
from gitteam.git.repo import Repo
from gitteam.review.base import Skipped
from gitteam.workspace.files.commit_files import objects_git

PART_CHARS = 150_000
"""About 40,000 tokens, which leaves a reviewer most of its context for reading around."""
LARGEST_PATCH = 2_000_000
LARGEST_GENERATED_PATCH = 10_000

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_BINARY = re.compile(r"^Binary files .* differ$", re.MULTILINE)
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

    def lines(self, sign: str) -> list[str]:
        """The text of the added ("+") or removed ("-") lines."""
        hunks = self.patch.partition("\n@@")[2]
        return [line[1:] for line in hunks.split("\n") if line.startswith(sign)]

    def hunks(self, *, old: bool = False) -> list[range]:
        """The line numbers that the patch shows, in the new file or the old."""
        sides = (found[:2] if old else found[2:] for found in _HUNK.findall(self.patch))
        return [range(int(start), int(start) + int(count or 1)) for start, count in sides]

    @property
    def skip_reason(self) -> str | None:
        if _BINARY.search(self.patch):
            return "binary file"
        if len(self.patch) > LARGEST_PATCH:
            return f"its diff is over {LARGEST_PATCH:,} characters"
        if len(self.patch) > LARGEST_GENERATED_PATCH:
            for kind, patterns in _GENERATED.items():
                if any(map(PurePosixPath(self.path).match, patterns)):
                    return kind
        return None


def read_changes(repo: Repo, base: str, head: str, paths: Sequence[str] = ()) -> list[FileChange]:
    return [FileChange(*each) for each in file_patches(objects_git(repo), base, head, paths)]


def skipped_files(changes: Sequence[FileChange]) -> tuple[Skipped, ...]:
    return tuple(
        Skipped(file=change.path, reason=reason)
        for change in changes
        if (reason := change.skip_reason)
    )


def split(changes: Sequence[FileChange], limit: int = PART_CHARS) -> list[list[FileChange]]:
    """At least one part. Neighbours stay together, and all that is not skipped is in one."""
    parts: list[list[FileChange]] = [[]]
    room = limit
    for change in changes:
        for piece in () if change.skip_reason else _pieces(change, limit):
            if len(piece.patch) > room and parts[-1]:
                parts.append([])
                room = limit
            parts[-1].append(piece)
            room -= len(piece.patch)
    return parts


def _pieces(change: FileChange, limit: int) -> Iterator[FileChange]:
    """Cut before a hunk where one is near, else at the end of a line."""
    rest, heading = change.patch, ""
    while len(rest) > limit:
        newline = rest.rfind("\n@@", limit // 2, limit)
        if newline < 0:
            newline = rest.rfind("\n", limit // 2, limit)
        cut = newline + 1 or limit
        yield replace(change, patch=heading + rest[:cut])
        rest, heading = rest[cut:], f"[the diff of {change.path}, continued]\n"
    yield replace(change, patch=heading + rest)
