"""Reads many objects through one `git cat-file`."""

import os
import subprocess
import threading
import weakref
from typing import IO, NamedTuple

from gitteam.errors import Damaged
from gitteam.git.command import Git
from gitteam.git.process import start


class StoredObject(NamedTuple):
    id: str
    kind: str
    content: bytes


def next_object(stream: IO[bytes]) -> StoredObject | None:
    """Read one answer of `git cat-file --batch`. Return None if the object is missing."""
    header = stream.readline().split()
    if header and not header[-1].isdigit():
        return None
    content = stream.read(int(header[-1]) + 1) if header else b""
    if not header or len(content) <= int(header[-1]):  # git exits at a corrupt object.
        raise Damaged("git could not read the board, which may be damaged.")
    return StoredObject(header[0].decode(), header[1].decode(), content[:-1])


def tree_children(tree: StoredObject) -> dict[str, str]:
    """Map each name in a tree to the id of its object."""
    children, start, data = {}, 0, tree.content
    while start < len(data):
        end_of_name = data.index(b"\0", start)
        _mode, _, name = data[start:end_of_name].partition(b" ")
        start = end_of_name + 1 + len(tree.id) // 2
        children[os.fsdecode(name)] = data[end_of_name + 1 : start].hex()
    return children


class ObjectReader:
    """Keeps one `git cat-file` running for all look-ups. It exits when its input is closed."""

    def __init__(self, git: Git) -> None:
        self._git = git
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
            found = next_object(process.stdout)
            self._idle = process
            return found

    def _start(self) -> subprocess.Popen[bytes]:
        process = start(self._git, "cat-file", "--batch", stderr=subprocess.DEVNULL)
        weakref.finalize(self, _kill, process)
        return process


def _kill(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
