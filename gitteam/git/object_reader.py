"""Reads many objects through one `git cat-file`."""

import os
import re
import subprocess
import threading
from collections.abc import Sequence
from typing import IO, NamedTuple

from gitteam.errors import Damaged
from gitteam.git.command import Git, GitError, GitKilled
from gitteam.git.kept import KeptCommand, cached_for_git
from gitteam.git.objects import TreeEntry, object_ids
from gitteam.git.process import feed, start

_KINDS = {b"40000": "tree", b"160000": "commit"}


class StoredObject(NamedTuple):
    id: str
    kind: str
    content: bytes
    is_cut_off: bool


def read_objects(git: Git, names: Sequence[str], most_bytes: int) -> list[StoredObject | None]:
    """Read objects in one process, if all is well. One that is missing or corrupt is None."""
    found: list[StoredObject | None] = []
    while len(found) < len(names):
        process = start(git, "cat-file", "--batch", "--buffer", stderr=subprocess.DEVNULL)
        assert process.stdout
        try:
            feed(process, "\n".join(names[len(found) :]).encode())
            while len(found) < len(names):
                found.append(each := _next_object(process.stdout, most_bytes))
                if each and each.is_cut_off:
                    break
        except Damaged:
            if process.wait() < 0:
                raise GitKilled(f"`git cat-file` was killed by signal {-process.wait()}.") from None
            found.append(None)
        finally:
            with process:
                process.kill()
    return found


def _next_object(stream: IO[bytes], most_bytes: int | None) -> StoredObject | None:
    """Read one answer of `git cat-file --batch`. Return None if the object is missing.

    A blob of more than `most_bytes` is cut off one byte later, and the rest stays in the stream.
    """
    header = stream.readline().split()
    if header and not header[-1].isdigit():
        return None
    size = wanted = int(header[-1]) if header else 0
    if most_bytes is not None and header[1:2] == [b"blob"]:
        wanted = min(size, most_bytes + 1)
    content = stream.read(wanted + 1)
    if len(content) <= wanted:  # git exits at a corrupt object.
        raise Damaged("git could not read an object, which may be damaged.")
    return StoredObject(header[0].decode(), header[1].decode(), content[:-1], wanted < size)


def tree_children(tree: StoredObject) -> dict[str, TreeEntry]:
    rows = re.findall(rb"(?s)0?(\d+) ([^\0]+)\0(.{%d})" % (len(tree.id) // 2), tree.content)
    return {
        os.fsdecode(name): TreeEntry(mode.decode(), _KINDS.get(mode, "blob"), raw_id.hex())
        for mode, name, raw_id in rows
    }


class ObjectReader:
    """Keeps one `git cat-file` running for all look-ups."""

    def __init__(self, git: Git, most_bytes: int | None = None) -> None:
        # Otherwise git tries each name as a tag, a branch and a remote too, only to warn.
        git = git.with_settings("core.warnAmbiguousRefs=false")
        self._command = KeptCommand(git, "cat-file", "--batch")
        self._most_bytes = most_bytes
        self._lock = threading.Lock()

    def read(self, name: str) -> StoredObject | None:
        with self._lock, self._command.asked(os.fsencode(name) + b"\n") as answer:
            found = _next_object(answer, self._most_bytes)
            if found and found.is_cut_off:
                answer.close()
            return found


@cached_for_git
def shared_reader(git: Git) -> ObjectReader:
    """Return the reader of commits and trees."""
    return ObjectReader(git)


def known_id(git: Git, name: str) -> str:
    """Look up a commit or a tree without a new process. Return "" if there is none."""
    if "\n" in name:
        return ""
    try:
        found = shared_reader(git).read(name)
    except (Damaged, GitError):  # A git of its own will say why it died.
        return object_ids(git, name)[0]
    return found.id if found else ""
