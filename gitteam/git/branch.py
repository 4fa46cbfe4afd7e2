"""Reads and commits the files of a branch without an index, worktree, identity or signer."""

import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from gitteam.errors import Damaged
from gitteam.git.command import Git, GitError, GitFailed
from gitteam.git.new_objects import NewObjects, format_of
from gitteam.git.object_reader import ObjectReader, StoredObject, read_objects, tree_children
from gitteam.git.objects import TreeEntry, object_format, tree_entries
from gitteam.git.process import fields
from gitteam.git.refs import move_ref, move_ref_to_synced

MAX_FILE_BYTES = 4_000_000
"""Reading stops one byte past this, so a longer content is only the start of its file."""

FileChanges = Mapping[str, bytes | None]
"""Maps each changed path to its new content, or to None if the file is deleted."""


class Branch:
    def __init__(self, git: Git, ref: str) -> None:
        self._git = git
        self.ref = ref
        self._reader = ObjectReader(git, MAX_FILE_BYTES)
        self._children_of = lru_cache(maxsize=512)(self._read_tree)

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
        return self.readable_blobs(self.changed_ids(old, new, folder))

    def readable_blobs(self, ids: Mapping[str, str]) -> tuple[FileChanges, list[str]]:
        """Do the same for a part of `changed_ids`."""
        stored = {path: blob for path, blob in ids.items() if blob.strip("0")}
        blobs = read_objects(self._git, list(stored.values()), MAX_FILE_BYTES)
        found = dict(zip(stored, blobs, strict=True))
        files: dict[str, bytes | None] = dict.fromkeys(ids.keys() - stored.keys())
        files.update((path, blob.content) for path, blob in found.items() if blob)
        return files, [path for path in stored if path not in files]

    def changed_ids(self, old: str | None, new: str | None, folder: str = ".") -> dict[str, str]:
        """Map each changed path to its new blob. That of a deleted file is all zeros."""
        if old == new:
            return {}
        if not new:
            return dict.fromkeys(self.changed_ids(None, old, folder), "0")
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

    def readable_files(self, commit: str) -> tuple[FileChanges, list[str]]:
        """Like `readable_changes` for a whole commit. It is slower, but can skip a lost folder."""
        if not (root := self._reader.read(f"{commit}:")):
            raise self.damage("")
        files, unreadable = {}, []
        waiting: list[tuple[str, StoredObject | None]] = [("", root)]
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

    def advance(self, parent: str | None, commit: str) -> bool:
        """Move the branch to a new commit. Return False if another writer got there first."""
        try:
            move_ref_to_synced(self._git, self.ref, parent, commit, "gitteam")
        except GitError:
            if self.tip() != parent:
                return False
            raise
        return True

    def commit_detached(
        self, parents: Sequence[str], files: FileChanges, message: str, by: str
    ) -> str:
        """Make a commit that changes the first parent's files, and leave the branch where it is."""
        hash_name = format_of(parents[0]) if parents else object_format(self._git)
        objects = NewObjects(self._git, hash_name)
        root = self._folder(parents[0], "") if parents else {}
        tree = objects.add_tree(self._with_changes(root, "", files, objects))
        commit = objects.add("commit", _commit_text(tree, parents, message, by))
        objects.store()
        return commit

    def move(self, old: str | None, new: str) -> None:
        move_ref(self._git, self.ref, old, new, "gitteam: sync")

    def _with_changes(
        self, old: Mapping[str, TreeEntry], prefix: str, files: FileChanges, objects: NewObjects
    ) -> dict[str, TreeEntry]:
        """Return the entries of the folder at `prefix` after changes to paths within it."""
        children = dict(old)
        deeper: dict[str, dict[str, bytes | None]] = defaultdict(dict)
        for path, content in files.items():
            name, _, rest = path.partition("/")
            if rest:
                deeper[name][rest] = content
            elif content is None:
                children.pop(name, None)
            else:
                children[name] = TreeEntry("100644", "blob", objects.add("blob", content))
        for name, changes in deeper.items():
            entry = children.get(name)
            before = self._children(entry, prefix + name)
            if after := self._with_changes(before, f"{prefix}{name}/", changes, objects):
                children[name] = TreeEntry("40000", "tree", objects.add_tree(after))
            elif before:  # git keeps no empty folder.
                del children[name]
        return children

    def _read_path(self, commit: str, path: str) -> StoredObject | None:
        # Asked for `commit:path`, git would give the same answer for no file and for a lost one.
        folder, _, name = path.rpartition("/")
        if not (entry := self._folder(commit, folder).get(name)):
            return None
        if not (found := self._reader.read(entry.id)):
            raise self.damage(path)
        return found

    def _folder(self, commit: str, path: str) -> Mapping[str, TreeEntry]:
        if not path:
            return self._children_of(f"{commit}:", "")
        parent, _, name = path.rpartition("/")
        return self._children(self._folder(commit, parent).get(name), path)

    def _children(self, entry: TreeEntry | None, path: str) -> Mapping[str, TreeEntry]:
        return self._children_of(entry.id, path) if entry and entry.kind == "tree" else {}

    def _read_tree(self, name: str, path: str) -> Mapping[str, TreeEntry]:
        if not (tree := self._reader.read(name)):
            raise self.damage(path)
        return tree_children(tree)

    def _read_unless_corrupt(self, name: str) -> StoredObject | None:
        with suppress(Damaged):
            return self._reader.read(name)
        return None


def _commit_text(tree: str, parents: Sequence[str], message: str, by: str) -> bytes:
    name = re.sub(r"[<>\x00-\x1f]", "", by)
    person = f"{name} <gitteam@localhost> {int(time.time())} +0000"
    lines = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
    lines += [f"author {person}", f"committer {person}", "", message, ""]
    return "\n".join(lines).encode(errors="replace")
