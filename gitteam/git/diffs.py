"""Differences between commits. `diff-tree` ignores the user's diff settings and drivers."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from typing import IO, NamedTuple

from gitteam.git.command import Git
from gitteam.git.kept import KeptCommand, cached_for_git
from gitteam.git.large_diffs import large_hunks
from gitteam.git.new_objects import format_of, object_id
from gitteam.git.process import raw
from gitteam.git.refs import tree_of
from gitteam.git.streams import CHUNK_BYTES, BlobReader, blob_reader, streamed

TOO_LARGE = "The changes to this file are too large to show."
_DIFFER_SECONDS = 10
"""`diff-tree` keeps the trees that it has read in memory."""
_LARGE_AS_BINARY = "core.bigFileThreshold=500k"
_NEXT_PATCH = re.compile(rb"\n(?=diff --git )")
_NO_BLOB_MODES = ("000000", "160000")
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed", "T": "changed type"}


class ChangedFile(NamedTuple):
    path: str
    old_path: str
    status: str
    """git's letter, such as "A" for added."""
    old_blob: str | None
    new_blob: str | None
    """Either is None if the path is absent or a submodule on that side."""


def changed_files(git: Git, old: str, new: str) -> list[ChangedFile]:
    """List the files that differ. A renamed file is listed as one deleted and one added."""
    return list(_parse_listing(raw_listing(git, old, new)))


def changed_paths(git: Git, old: str, new: str, paths: Sequence[str] = ()) -> list[str]:
    """List the paths that differ. A renamed file is listed under both of its names."""
    return raw_listing(git, old, new, *paths)[1::2]


def attributes_entries(git: Git, commit: str) -> list[str]:
    """Return the blob id and the path of each `.gitattributes` in a commit."""
    tree = tree_of(git, commit)
    return raw_listing(
        git, object_id(format_of(tree), "tree", b""), tree, ":(glob)**/.gitattributes"
    )


def raw_listing(git: Git, old: str, new: str, *pathspecs: str) -> list[str]:
    """Return the fields of `diff-tree --raw`: for each file, its modes and ids, then its path."""
    trees = f"{tree_of(git, old)} {tree_of(git, new)}\n".encode()
    # git repeats both lines. No file has a name like the second.
    end, output = f"/{os.urandom(8).hex()}\n".encode(), bytearray()
    with _tree_differ(git, *pathspecs).asked(trees + end) as answer:
        while not output.endswith(end):
            if not (chunk := answer.read1()):
                raise EOFError
            output += chunk
        if not output.startswith(trees):
            raise EOFError
    return os.fsdecode(bytes(output[len(trees) : -len(end)])).split("\0")[:-1]


@cached_for_git
def _tree_differ(git: Git, *pathspecs: str) -> KeptCommand:
    options = ("--stdin", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none")
    # In a large repository, loading the index takes longer than a listing.
    git = git.with_env(GIT_INDEX_FILE="")
    return KeptCommand(
        git, "diff-tree", *options, "--", *pathspecs, max_age_seconds=_DIFFER_SECONDS
    )


def _parse_listing(listing: Sequence[str]) -> Iterator[ChangedFile]:
    items = iter(listing)
    for record in items:
        old_mode, new_mode, old_id, new_id, status = record.removeprefix(":").split(" ")
        old_path = next(items)
        yield ChangedFile(
            path=next(items) if status[0] == "R" else old_path,
            old_path=old_path,
            status=status[0],
            old_blob=None if old_mode in _NO_BLOB_MODES else old_id,
            new_blob=None if new_mode in _NO_BLOB_MODES else new_id,
        )


def file_patches(
    git: Git, old: str, new: str, paths: Sequence[str]
) -> Iterator[tuple[str, str, str, str]]:
    """Yield the path, old path, status and patch of each changed file, one file at a time.

    The patch of a file that changed too much to show ends with the line `TOO_LARGE`.
    """
    git = git.with_settings("diff.suppressBlankEmpty=false", _LARGE_AS_BINARY)
    options = ("-r", "-M", "--raw", "-z", "--patch", "--ignore-submodules=none")
    with ExitStack() as processes:
        command = streamed(git, "diff-tree", *options, old, new, "--", *paths)
        sections = _sections(processes.enter_context(command)[1])
        reader = cache(lambda: processes.enter_context(blob_reader(git)))
        listing = os.fsdecode(next(sections))
        for file in _parse_listing(listing.split("\0") if listing else ()):
            # git shows a file that became a link as one deletion and one addition.
            halves = (file._replace(new_blob=None), file._replace(old_blob=None))
            patch = b""
            for each in halves if file.status == "T" else (file,):
                patch += _with_large_text(git, reader, each, next(sections, b""))
            status = _STATUSES.get(file.status, "modified")
            yield file.path, file.old_path, status, patch.decode(errors="replace")


def exact_patches(git: Git, old: str, new: str) -> Iterator[tuple[ChangedFile, bytes]]:
    """Yield each changed file with a patch that `git apply` takes, even for a binary file."""
    git = git.with_settings("diff.suppressBlankEmpty=false", "core.quotePath=true")
    options = ("-r", "-M", "--raw", "-z", "--patch", "--binary", "--ignore-submodules=none")
    with streamed(git, "diff-tree", *options, old, new) as (_, output):
        sections = _sections(output)
        listing = os.fsdecode(next(sections))
        for file in _parse_listing(listing.split("\0") if listing else ()):
            yield file, next(sections, b"")
            if file.status == "T":
                yield file, next(sections, b"")


def _sections(output: IO[bytes]) -> Iterator[bytes]:
    """Yield the listing of the files, and then each patch."""
    pending = b""
    while b"\0\0" not in pending and (chunk := output.read(CHUNK_BYTES)):
        pending += chunk
    listing, _, pending = pending.partition(b"\0\0")
    yield listing
    while True:
        *complete, pending = _NEXT_PATCH.split(pending)
        yield from (patch + b"\n" for patch in complete)
        if not (chunk := output.read(CHUNK_BYTES)):
            break
        pending += chunk
    yield pending


def _with_large_text(
    git: Git, reader: Callable[[], BlobReader], file: ChangedFile, patch: bytes
) -> bytes:
    """If git called the file binary only for its size, put its changes into the patch."""
    header, is_binary, _ = patch.partition(b"\nBinary files ")
    if not is_binary:
        return patch
    old, new = (reader()(blob) if blob else () for blob in (file.old_blob, file.new_blob))
    hunks = large_hunks(git, old, new)
    if isinstance(hunks, str):
        return patch if hunks == "binary" else header + f"\n{TOO_LARGE}\n".encode()
    old_name = f"a/{file.old_path}" if file.old_blob else "/dev/null"
    new_name = f"b/{file.path}" if file.new_blob else "/dev/null"
    names = (line.replace("\n", "\\n") for line in (f"--- {old_name}", f"+++ {new_name}"))
    return b"\n".join([header, *map(os.fsencode, names), hunks])


def show_commit(git: Git, commit: str) -> bytes:
    options = ("--pretty=medium", "--root", "--cc", "-p", "-M")
    return raw(git.with_settings(_LARGE_AS_BINARY), "diff-tree", *options, commit)
