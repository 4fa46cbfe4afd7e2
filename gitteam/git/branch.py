"""Reads and commits the files of a branch without an index, worktree, identity or signer."""

import io
import os
import re
import subprocess
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import IO

from gitteam.git.command import Git, GitError
from gitteam.git.durability import sync_new_objects, sync_ref
from gitteam.git.objects import tree_entries
from gitteam.git.process import fields, raw, run, start
from gitteam.git.refs import move_ref

FileChanges = Mapping[str, bytes | None]
"""Maps each changed path to its new content, or to None if the file is deleted."""


class Branch:
    def __init__(self, git: Git, ref: str) -> None:
        self._git = git
        self.ref = ref
        self._reader = _ObjectReader(git)

    def tip(self) -> str | None:
        found = self._reader.read(self.ref)
        return found[0] if found else None

    def read(self, commit: str | None, path: str) -> bytes | None:
        found = self._reader.read(f"{commit}:{path}") if commit else None
        return found[1] if found else None

    def changes(self, old: str | None, new: str | None, folder: str = ".") -> FileChanges:
        """Return the files that differ in `new`. None stands for a branch that does not exist."""
        if old == new:
            return {}
        if old and new:
            options = ("-r", "-z", "--no-renames")
            diff = fields(self._git, "diff-tree", *options, old, new, "--", folder)
            ids = {path: row.split()[3] for row, path in zip(diff[::2], diff[1::2], strict=True)}
        elif new:
            ids = {path: entry.id for path, entry in tree_entries(self._git, new, folder).items()}
        else:
            return dict.fromkeys(self.changes(None, old, folder))
        if not ids:
            return {}
        wanted = "\n".join(ids.values()).encode()
        objects = io.BytesIO(raw(self._git, "cat-file", "--batch", "--buffer", stdin=wanted))
        return {path: found[1] if (found := _next_object(objects)) else None for path in ids}

    def commit(self, parent: str | None, files: FileChanges, message: str, by: str) -> str | None:
        """Commit on the branch, in one process. Return None if another writer got there first."""
        # fast-import refuses to move the ref unless its tip is an ancestor of the new commit.
        script = _commit_script(self.ref, [parent] if parent else [], files, message, by)
        try:
            return self._import(script)
        except GitError:
            if self.tip() != parent:
                return None
            raise

    def commit_detached(
        self, parents: Sequence[str], files: FileChanges, message: str, by: str
    ) -> str:
        """Make a commit and leave the branch where it is."""
        script = _commit_script(self.ref, parents, files, message, by)
        return self._import(script + f"reset {self.ref}\n".encode())

    def move(self, old: str | None, new: str) -> None:
        move_ref(self._git, self.ref, old, new, "gitteam: sync")

    def _import(self, script: bytes) -> str:
        # With --done, git commits nothing if gitteam is killed before the script is complete.
        commit = run(self._git, "fast-import", "--quiet", "--done", stdin=script + b"done\n")
        sync_new_objects(self._git)
        sync_ref(self._git, self.ref)
        return commit


def _commit_script(
    ref: str, parents: Sequence[str], files: FileChanges, message: str, by: str
) -> bytes:
    name = re.sub(r"[<>\x00-\x1f]", "", by)
    head = f"commit {ref}\nmark :1\ncommitter {name} <gitteam@localhost> {int(time.time())} +0000\n"
    parts = [head.encode(errors="replace"), _data(f"{message}\n".encode(errors="replace"))]
    for word, parent in zip(("from", "merge"), parents, strict=False):
        parts.append(f"{word} {parent}\n".encode())
    for path, content in files.items():
        if content is None:
            parts.append(b"D %s\n" % _quoted(path))
        else:
            parts += [b"M 100644 inline %s\n" % _quoted(path), _data(content)]
    return b"".join([*parts, b"\nget-mark :1\n"])


def _quoted(path: str) -> bytes:
    """Quote a path for fast-import, with octal escapes for quotes, backslashes and newlines."""
    escaped = re.sub(r'["\\\n]', lambda match: f"\\{ord(match[0]):03o}", path)
    return os.fsencode(f'"{escaped}"')


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _next_object(stream: IO[bytes]) -> tuple[str, bytes] | None:
    """Read one answer of `git cat-file --batch`: an id and content, or None if it is missing."""
    header = stream.readline().split()
    if not header:
        raise GitError("git could not read the board.", "Check the repository with `git fsck`.")
    if not header[-1].isdigit():
        return None
    return header[0].decode(), stream.read(int(header[-1]) + 1)[:-1]


class _ObjectReader:
    """Keeps one `git cat-file` running for all look-ups. It exits when its input is closed."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._lock = threading.Lock()
        self._idle: subprocess.Popen[bytes] | None = None

    def read(self, name: str) -> tuple[str, bytes] | None:
        with self._lock:
            # An interrupted look-up leaves half an answer in the pipe, so its process is not kept.
            process, self._idle = self._idle, None
            if process is None or process.poll() is not None:
                process = self._start()
            assert process.stdin and process.stdout
            process.stdin.write(os.fsencode(name) + b"\n")
            process.stdin.flush()
            found = _next_object(process.stdout)
            self._idle = process
            return found

    def _start(self) -> subprocess.Popen[bytes]:
        process = start(self._git, "cat-file", "--batch", stderr=subprocess.DEVNULL)
        weakref.finalize(self, _kill, process)
        return process


def _kill(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
