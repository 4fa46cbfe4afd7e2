"""Reading and writing blobs, trees, commits and packs."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from gitteam.git.command import Git
from gitteam.git.process import fields, raw, run
from gitteam.git.streams import streamed

LINK_MODE = "120000"
FEWEST_KEPT_PACKED = 100


class TreeEntry(NamedTuple):
    mode: str
    kind: str
    id: str


def object_format(git: Git) -> str:
    return run(git, "rev-parse", "--show-object-format")


def object_ids(git: Git, *names: str) -> list[str]:
    """Return the id of each name, or "" for one that does not exist, in one process."""
    request = "".join(f"{name}\n" for name in names).encode()
    answers = raw(git, "cat-file", "--batch-check=%(objectname)", stdin=request).splitlines()
    return ["" if b" " in answer else answer.decode() for answer in answers]


def read_blob(git: Git, name: str) -> bytes:
    return raw(git, "cat-file", "blob", name)


def read_path(git: Git, commit: str, path: str) -> tuple[str, bytes]:
    """Follow links to what is at `path`, and return its kind and content. A file is a "blob".

    A link that cannot be followed is "dangling", a "loop", or a "symlink" out of the repository.
    """
    batch = ("cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks", "-z")
    with streamed(git, *batch) as (request, answer):
        request.write(os.fsencode(f"{commit}:{path}\0"))
        request.close()
        kind, _, size = answer.readline().strip().partition(b" ")
        content = answer.read(int(size)) if size.isdigit() else b""
        answer.read()
    return os.fsdecode(kind), content


def tree_paths(git: Git, commit: str, path: str, *, recursive: bool = True) -> list[str]:
    options = ["-r"] if recursive else []
    return fields(git, "ls-tree", "-z", "--name-only", *options, commit, "--", path)


def tree_entries(git: Git, commit: str, folder: str) -> dict[str, TreeEntry]:
    """Return the files at any depth under `folder`, by path."""
    rows = (row.split("\t", 1) for row in fields(git, "ls-tree", "-r", "-z", commit, "--", folder))
    return {path: TreeEntry(*details.split()) for details, path in rows}


def empty_tree(git: Git) -> str:
    return run(git, "mktree")


def commit_tree(git: Git, tree: str, message: str, *parents: str, sign: bool = False) -> str:
    """Make a commit and move no ref. Unlike `git commit`, this ignores commit.gpgSign."""
    options = ("-S" if sign else "--no-gpg-sign", *(f"-p{parent}" for parent in parents))
    text = message.replace("\0", "").encode(errors="replace")
    return run(git, "commit-tree", *options, tree, stdin=text)


def pack(git: Git, wanted: Iterable[str], theirs: Iterable[str]) -> bytes:
    """Pack the commits `wanted`, with their history, for a repository that already has `theirs`."""
    common = (f"^{each}" for each in object_ids(git, *theirs) if each)
    revisions = "".join(f"{each}\n" for each in (*wanted, *common)).encode()
    # --shallow also leaves out the files of their commits that are not ancestors of ours.
    options = ("--revs", "--thin", "--shallow", "--delta-base-offset", "--stdout", "-q")
    return raw(git, "pack-objects", *options, stdin=revisions)


def unpack(git: Git, data: bytes) -> None:
    objects = int.from_bytes(data[8:12])
    if objects >= FEWEST_KEPT_PACKED:
        raw(git, "index-pack", "--stdin", "--fix-thin", stdin=data)
    elif objects:
        raw(git, "unpack-objects", "-q", stdin=data)
