"""Differences between commits. `diff-tree` ignores the user's diff settings and drivers."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gitteam.git.command import Git
from gitteam.git.process import fields, raw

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
    options = ("-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none")
    return list(_parse_listing(fields(git, "diff-tree", *options, old, new)))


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


def changed_paths(
    git: Git,
    old: str,
    new: str,
    paths: Sequence[str] = (),
    *,
    from_merge_base: bool = False,
    deleted: bool = True,
) -> list[str]:
    """List the paths that differ. A renamed file is listed under both of its names."""
    options = ["-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"]
    if from_merge_base:
        options.append("--merge-base")
    if not deleted:
        options.append("--diff-filter=d")
    return fields(git, "diff-tree", *options, old, new, "--", *paths)


def file_patches(
    git: Git, old: str, new: str, paths: Sequence[str]
) -> Iterator[tuple[str, str, str, str]]:
    """Yield the path, old path, status and patch of each changed file, from one process."""
    git = git.with_settings("diff.suppressBlankEmpty=false")
    options = ("-r", "-M", "--raw", "-z", "--patch", "--ignore-submodules=none")
    listing, _, text = raw(git, "diff-tree", *options, old, new, "--", *paths).partition(b"\0\0")
    patches = iter(re.split(r"(?m)^(?=diff --git )", text.decode(errors="replace"))[1:])
    items = iter(os.fsdecode(listing).split("\0") if listing else ())
    for record in items:
        letter = record.rpartition(" ")[2][0]
        old_path = next(items)
        path = next(items) if letter == "R" else old_path
        # git shows a file that became a link as one deletion and one addition.
        patch = next(patches) + (next(patches) if letter == "T" else "")
        yield path, old_path, _STATUSES.get(letter, "modified"), patch


def show_commit(git: Git, commit: str) -> bytes:
    return raw(git, "diff-tree", "--pretty=medium", "--root", "--cc", "-p", "-M", commit)
