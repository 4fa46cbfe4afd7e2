"""Compares two large blobs. git's own diff takes up to a hundred times a file's size in memory."""

import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from gitteam.git.command import Git
from gitteam.git.process import attempt, failure

MAX_PATCH_BYTES = 2_000_000
_MAX_COMPARED_BYTES = 10_000_000
_MAX_COMPARED_LINES = 250_000
_CONTEXT_LINES = 3
_BYTES_CHECKED_FOR_NUL = 8000
_LINE_NUMBERS = re.compile(rb"^@@ -(\d++)(\S*) \+(\d+)", re.MULTILINE)


def large_hunks(
    git: Git, old_chunks: Iterable[bytes], new_chunks: Iterable[bytes]
) -> bytes | Literal["binary", "too large"]:
    """Return the hunks of a unified diff. Only the stretch that differs is given to git."""
    old = _text_of(old_chunks, sys.maxsize)
    new = _text_of(new_chunks, len(old or b"") + MAX_PATCH_BYTES)
    if old is None or new is None:
        return "binary"
    if abs(len(old) - len(new)) > MAX_PATCH_BYTES:
        return "too large"
    if not old or not new:
        return _whole_file_hunk(old, new)
    lines_before = _cut_common_ends(old, new)
    for side in (old, new):
        if len(side) > _MAX_COMPARED_BYTES or side.count(b"\n") > _MAX_COMPARED_LINES:
            return "too large"

    def renumbered(hunk: re.Match[bytes]) -> bytes:
        old_line, new_line = int(hunk[1]) + lines_before, int(hunk[3]) + lines_before
        return b"@@ -%d%s +%d" % (old_line, hunk[2], new_line)

    hunks = _hunks_from_git(git, old, new)
    return _LINE_NUMBERS.sub(renumbered, hunks) if len(hunks) <= MAX_PATCH_BYTES else "too large"


def _text_of(chunks: Iterable[bytes], enough: int) -> bytearray | None:
    """Join chunks until there are more bytes than `enough`. Return None if they are binary."""
    text = bytearray()
    is_binary = False
    for chunk in chunks:
        if not is_binary and len(text) <= enough:
            text += chunk
            is_binary = b"\0" in text[:_BYTES_CHECKED_FOR_NUL]
    return None if is_binary else text


def _whole_file_hunk(old: bytearray, new: bytearray) -> bytes:
    text = bytes(old or new)
    lines = text.removesuffix(b"\n")
    count = lines.count(b"\n") + 1
    sign, header = (b"-", b"@@ -1,%d +0,0 @@") if old else (b"+", b"@@ -0,0 +1,%d @@")
    ending = b"\n" if text.endswith(b"\n") else b"\n\\ No newline at end of file\n"
    return header % count + (b"\n" + lines).replace(b"\n", b"\n" + sign) + ending


def _cut_common_ends(old: bytearray, new: bytearray) -> int:
    """Cut the lines that both start and end with, but for context. Count those cut at the start."""
    start = _common_length(old, new)
    for _ in range(_CONTEXT_LINES + 1):
        start = max(old.rfind(b"\n", 0, start), 0)
    start += 1 if start else 0
    lines_before = old.count(b"\n", 0, start)
    del old[:start], new[:start]
    old.reverse()
    new.reverse()
    end = _common_length(old, new)
    for _ in range(_CONTEXT_LINES + 1):
        end = max(old.rfind(b"\n", 0, end), 0)
    del old[:end], new[:end]
    old.reverse()
    new.reverse()
    return lines_before


def _common_length(one: bytearray, other: bytearray) -> int:
    length, shortest = 0, min(len(one), len(other))
    for step in (65536, 256, 1):
        while (end := length + step) <= shortest and one[length:end] == other[length:end]:
            length = end
    return length


def _hunks_from_git(git: Git, old: bytearray, new: bytearray) -> bytes:
    options = ("--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--text")
    with tempfile.TemporaryDirectory() as name:
        files = Path(name, "old"), Path(name, "new")
        files[0].write_bytes(old)
        files[1].write_bytes(new)
        result = attempt(git, "diff", *options, f"-U{_CONTEXT_LINES}", *map(str, files))
    if result.returncode > 1:
        raise failure(result)
    return result.stdout[result.stdout.find(b"\n@@") + 1 :]
