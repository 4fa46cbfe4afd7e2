"""Reads many objects through one `git cat-file`."""

import os
import subprocess
import threading
import weakref
from collections.abc import Sequence
from typing import IO, NamedTuple

from gitteam.errors import Damaged
from gitteam.git.command import Git, GitKilled
from gitteam.git.objects import TreeEntry, object_ids
from gitteam.git.process import feed, start

_KINDS = {"40000": "tree", "160000": "commit"}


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
            _kill(process)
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
    children, start, data = {}, 0, tree.content
    while start < len(data):
        end_of_name = data.index(b"\0", start)
        mode, _, name = os.fsdecode(data[start:end_of_name]).partition(" ")
        start = end_of_name + 1 + len(tree.id) // 2
        object_id = data[end_of_name + 1 : start].hex()
        children[name] = TreeEntry(mode, _KINDS.get(mode, "blob"), object_id)
    return children


class ObjectReader:
    """Keeps one `git cat-file` running for all look-ups. It exits when its input is closed."""

    def __init__(self, git: Git, most_bytes: int | None = None) -> None:
        # Otherwise git tries each name as a tag, a branch and a remote too, only to warn.
        self._git = git.with_settings("core.warnAmbiguousRefs=false")
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._idle: subprocess.Popen[bytes] | None = None

    def read(self, name: str) -> StoredObject | None:
        with self._lock:
            # An interrupted look-up leaves half an answer in the pipe, so its process is not kept.
            process, self._idle = self._idle, None
            if process is None or process.poll() is not None:
                process = self._start()
            assert process.stdin and process.stdout
            process.stdin.write(os.fsencode(name) + b"\n")
            process.stdin.flush()
            found = _next_object(process.stdout, self._most_bytes)
            if found and found.is_cut_off:
                _kill(process)
            else:
                self._idle = process
            return found

    def _start(self) -> subprocess.Popen[bytes]:
        process = start(self._git, "cat-file", "--batch", stderr=subprocess.DEVNULL)
        weakref.finalize(self, _kill, process)
        return process


_shared_readers = weakref.WeakKeyDictionary[Git, ObjectReader]()


def shared_reader(git: Git) -> ObjectReader:
    """Return the reader of commits and trees that lives as long as `git`, such as `Repo.git`."""
    if git not in _shared_readers:
        _shared_readers[git] = ObjectReader(git)
    return _shared_readers[git]


def known_id(git: Git, name: str) -> str:
    """Look up a commit or a tree without a new process. Return "" if there is none."""
    if "\n" in name:
        return ""
    try:
        found = shared_reader(git).read(name)
    except (Damaged, BrokenPipeError):  # A git of its own will say why it died.
        return object_ids(git, name)[0]
    return found.id if found else ""


def _kill(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
