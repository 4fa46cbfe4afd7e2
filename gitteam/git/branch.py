"""Reads and commits the files of a branch without an index, worktree, identity or signer."""

import os
import re
import time
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from gitteam.errors import Damaged
from gitteam.git.command import Git, GitError, GitFailed
from gitteam.git.durability import sync_new_objects, sync_ref
from gitteam.git.object_reader import ObjectReader, StoredObject, read_objects, tree_children
from gitteam.git.objects import tree_entries
from gitteam.git.process import fields, run
from gitteam.git.refs import move_ref

MAX_FILE_BYTES = 4_000_000
"""Reading stops one byte past this, so a longer content is only the start of its file."""

FileChanges = Mapping[str, bytes | None]
"""Maps each changed path to its new content, or to None if the file is deleted."""


class Branch:
    def __init__(self, git: Git, ref: str) -> None:
        self._git = git
        self.ref = ref
        self._reader = ObjectReader(git, MAX_FILE_BYTES)
        self._names_in = lru_cache(maxsize=512)(self._list_folder)

    def tip(self) -> str | None:
        return self.id_of(self.ref)

    def id_of(self, name: str) -> str | None:
        found = self._reader.read(name)
        return found.id if found else None

    def read(self, commit: str | None, path: str) -> bytes | None:
        """Return None if there is no such file. Raise if there is one and it cannot be read."""
        found = self._read_path(commit, path) if commit else None
        return found.content if found else None

    def changes(self, old: str | None, new: str | None, folder: str = ".") -> FileChanges:
        """Return the files that differ in `new`. None stands for a branch that does not exist."""
        files, unreadable = self.readable_changes(old, new, folder)
        if unreadable:
            raise self.damage(unreadable[0])
        return files

    def readable_changes(
        self, old: str | None, new: str | None, folder: str = "."
    ) -> tuple[FileChanges, list[str]]:
        """Return the changes that git can read, and the paths of those that it cannot."""
        ids = self._changed_ids(old, new, folder)
        stored = {path: blob for path, blob in ids.items() if blob.strip("0")}
        blobs = read_objects(self._git, list(stored.values()), MAX_FILE_BYTES)
        found = dict(zip(stored, blobs, strict=True))
        files: dict[str, bytes | None] = dict.fromkeys(ids.keys() - stored.keys())
        files.update((path, blob.content) for path, blob in found.items() if blob)
        return files, [path for path in stored if path not in files]

    def readable_files(self, commit: str) -> tuple[FileChanges, list[str]]:
        """Like `readable_changes` for a whole commit. It is slower, but can skip a lost folder."""
        files, unreadable = {}, []
        waiting = [("", self._read_path(commit, ""))]
        while waiting:
            path, found = waiting.pop()
            if not found:
                unreadable.append(path)
            elif found.kind == "tree":
                for name, child in tree_children(found).items():
                    child_path = f"{path}/{name}".removeprefix("/")
                    waiting.append((child_path, self._read_unless_corrupt(child.id)))
            else:
                files[path] = found.content
        return files, unreadable

    def can_read(self, commit: str, path: str) -> bool:
        with suppress(Damaged):
            self._read_path(commit, path)
            return True
        return False

    def damage(self, path: str) -> Damaged:
        name = self.ref.removeprefix("refs/heads/")
        return Damaged(f"The board is damaged: git cannot read {path or 'a folder'} on {name}.")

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

    def _read_path(self, commit: str, path: str) -> StoredObject | None:
        # git gives the same answer for a path that does not exist and for a lost object.
        if found := self._reader.read(f"{commit}:{path}"):
            return found
        folder, _, name = path.rpartition("/")
        if not path or name in self._names_in(commit, folder):
            raise self.damage(path)
        return None

    def _list_folder(self, commit: str, folder: str) -> Container[str]:
        tree = self._read_path(commit, folder)
        return tree_children(tree) if tree and tree.kind == "tree" else ()

    def _changed_ids(self, old: str | None, new: str | None, folder: str) -> dict[str, str]:
        """Map each changed path to its new blob. That of a deleted file is all zeros."""
        if old == new:
            return {}
        if not new:
            return dict.fromkeys(self._changed_ids(None, old, folder), "0")
        try:
            if not old:
                return {
                    path: each.id for path, each in tree_entries(self._git, new, folder).items()
                }
            options = ("-r", "-z", "--no-renames")
            diff = fields(self._git, "diff-tree", *options, old, new, "--", folder)
        except GitFailed as error:
            raise Damaged(f"The board is damaged: {error.problem}") from None
        return {path: row.split()[3] for row, path in zip(diff[::2], diff[1::2], strict=True)}

    def _read_unless_corrupt(self, name: str) -> StoredObject | None:
        with suppress(Damaged):
            return self._reader.read(name)
        return None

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
