"""Turns the files of a folder into a git tree, as the user's own `git add --all` would.

Every tree that gitteam makes from files comes from here. git applies the attributes, filters, line
endings and ignore rules. All calls block.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from gitteam.git import index, objects
from gitteam.git.command import Git, GitFailed
from gitteam.workspace.files.tree import Tree, is_within

_RULE_FILES = (".gitattributes", ".gitignore")


def tree_of_checkout(git: Git, scratch: Path, *, files: Literal["all", "tracked", "staged"]) -> str:
    """Return the tree of a person's checkout, and leave its index as it is.

    The copy of the index goes in the folder `scratch`.
    """
    with suppress(FileNotFoundError):
        # copy2 keeps the index's time, which git uses to tell which files to read again.
        shutil.copy2(index.index_file(git), scratch / "index")
    git = git.with_env(GIT_INDEX_FILE=str(scratch / "index")).with_settings("core.splitIndex=false")
    if files != "staged":
        index.add_all(git, tracked_only=files == "tracked")
    return index.write_tree(git)


@dataclass(frozen=True)
class Staging:
    """Stages an agent's folder. It avoids `git add`, which runs git in nested repositories."""

    git: Git
    files: Tree
    excluded: Collection[str]
    base: str
    """The work started from this commit."""
    private_filters: Collection[str]
    """The git in the sandbox does not run these."""

    def stage(self, agents_index: bytes = b"") -> tuple[bool, list[str]]:
        """Update the index. Return whether it changed, and the files that git cannot store.

        `agents_index` is the index of the git in the sandbox, if the agent may have changed it.
        """
        added, has_removed = self._follow(agents_index)
        names = index.unstaged_files(self.git, self.excluded)
        if names and self.private_filters:
            self._smudge_restored_files(names)
        if any(PurePosixPath(name).name in _RULE_FILES for name in names):
            # An earlier save staged files by the old rules. The user would stage them only now.
            added |= self._forced_files()
            index.unstage_since(self.git, self.base)
            return True, self._stage(index.unstaged_files(self.git, self.excluded), added)
        return bool(names or added or has_removed), self._stage(names, added)

    def unsafe_line_endings(self, changed: Iterable[str]) -> list[str]:
        """Say which of these files `core.safecrlf = true` keeps the user from adding, and why."""
        with self._index_of(self.base) as git:
            return index.unsafe_line_endings(git, [*filter(self._is_file, changed)])

    def remove_missing(
        self, names: Iterable[str], forced: Collection[str] = ()
    ) -> dict[str, os.stat_result]:
        """Take deleted files out of the index, and return the changed files that exist."""
        entered: set[str] = set()
        while True:
            found = {name.rstrip("/"): self.files.lstat(name) for name in (*names, *forced)}
            folders = {name for name in found if self.files.is_folder(name)} - entered
            if not folders:
                break
            # git stops at a nested repository, unless the index has a file in it. The placeholder
            # does not exist on disk, so it is removed again below.
            placeholders = [f"{name}/.gitteam-seed" for name in folders]
            index.add_placeholders(self.git, placeholders, self.base)
            entered |= folders
            names = index.unstaged_files(self.git, self.excluded)
        present = {name: status for name, status in found.items() if status and name not in entered}
        index.remove_from_index(self.git, found.keys() - present.keys() - entered)
        return present

    def _stage(self, names: Iterable[str], forced: Collection[str]) -> list[str]:
        present = self.remove_missing(names, forced)
        unstorable = [name for name, status in present.items() if not _is_storable(status.st_mode)]
        index.add_to_index(self.git, present.keys() - unstorable)
        return unstorable

    def _follow(self, agents_index: bytes) -> tuple[set[str], bool]:
        """Apply `git rm --cached`. Return the files of `git add -f`, and whether any was removed.

        Only names are taken from the agent's index.
        """
        if not agents_index:
            return set(), False
        with tempfile.NamedTemporaryFile(buffering=0) as copy:
            copy.write(agents_index)
            try:
                git = self.git.with_env(GIT_INDEX_FILE=copy.name)
                theirs, skipped = index.tracked_and_skipped_files(git)
            except GitFailed:  # The agent damaged it.
                return set(), False
        ours = set(index.tracked_files(self.git))
        # A file that the agent's sparse checkout removed is not deleted.
        if missing := [name for name in skipped & ours if not self.files.lstat(name)]:
            index.write_files(self.git, missing)
        removed = [name for name in ours - theirs if self._is_file(name)]
        index.remove_from_index(self.git, removed)
        added = {name for name in theirs - ours if self._is_file(name)}
        return {name for name in added if not is_within(name, *self.excluded)}, bool(removed)

    def _smudge_restored_files(self, names: Iterable[str]) -> None:
        """`git restore` in the sandbox writes a file as stored. It must not be encrypted twice."""
        filters = index.filters_of(self.git, filter(self._is_file, names))
        private = {name: each for name, each in filters.items() if each in self.private_filters}
        if not private:
            return
        # It restores either the last save or, given the target's name, the base.
        for tree in (index.write_tree(self.git), self.base):
            with self._index_of(tree) as git:
                filters_then = index.filters_of(git, private, as_staged=True)
            for name in [name for name in private if filters_then[name] == private[name]]:
                kind, stored = objects.read_path(self.git, tree, name)
                if kind == "blob" and stored and stored == self.files.read_if_there(name):
                    self.files.write(name, index.as_checked_out(self.git, tree, name))
                    del private[name]

    @contextmanager
    def _index_of(self, tree: str) -> Iterator[Git]:
        with tempfile.TemporaryDirectory() as folder:
            git = self.git.with_env(GIT_INDEX_FILE=f"{folder}/index")
            index.read_tree(git, tree)
            yield git

    def _is_file(self, name: str) -> bool:
        if name.startswith("/") or {"..", ".git"} & set(name.split("/")):
            return False
        status = self.files.lstat(name)
        return status is not None and _is_storable(status.st_mode)

    def _forced_files(self) -> set[str]:
        """List the new files in the index that its own rules ignore, as after `git add -f`."""
        with tempfile.TemporaryDirectory() as folder:
            git = self.git.at(Path(folder)).with_env(GIT_WORK_TREE=folder)
            index.write_files(git, index.tracked_files(git, named=[".gitignore"]))
            return {*index.ignored_tracked_files(git)} & {*index.added_since(git, self.base)}


def _is_storable(mode: int) -> bool:
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and bool(mode & stat.S_IRUSR))
