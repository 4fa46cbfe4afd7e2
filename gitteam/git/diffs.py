"""Differences between commits. `diff-tree` ignores the user's diff settings and drivers."""

import os
import re
from collections.abc import Iterator, Sequence

from gitteam.git.command import Git
from gitteam.git.process import fields, raw

_STATUSES = {"A": "added", "D": "deleted", "R": "renamed", "T": "changed type"}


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


def patch_without_context(git: Git, old: str, new: str) -> bytes:
    """Return only the changed lines, those of binary files too. Paths have no `a/` or `b/`."""
    return raw(git, "diff-tree", "-r", "-M", "--text", "--unified=0", "--no-prefix", old, new)


def show_commit(git: Git, commit: str) -> bytes:
    return raw(git, "diff-tree", "--pretty=medium", "--root", "--cc", "-p", "-M", commit)
