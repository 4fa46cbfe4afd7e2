"""Resolves the conflicts that need no judgement: two insertions at one place, and lock files."""

import asyncio
import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gitteam.gate.candidate import Change, Resolution
from gitteam.gate.message import commit_message
from gitteam.git import index
from gitteam.git.command import Git
from gitteam.git.insertions import keep_both
from gitteam.git.merges import LARGE_FILE_BYTES, MergedTree
from gitteam.git.objects import read_blob, tree_entries
from gitteam.git.repo import Repo
from gitteam.git.streams import blob_reader
from gitteam.review.change.diff import generated_kind
from gitteam.workspace.base import Lease, PathRefused, WorkspaceLost, Workspaces
from gitteam.workspace.files.commit_hooks import find_hooks
from gitteam.workspace.files.merging import merge_change, unsigned_commit
from gitteam.workspace.files.tree import Tree

_OTHER_LOCK_FILES = ("npm-shrinkwrap.json", "packages.lock.json", "bun.lockb", "go.work.sum")
_FILE_MODES = ("100644", "100755")
_MERGED_AS_TEXT = ("set", "text")


class _Versions(NamedTuple):
    """The ids of a conflicted file's blobs."""

    base: str
    target: str
    change: str


def is_lock_file(path: str) -> bool:
    return generated_kind(path) == "lock file" or PurePosixPath(path).name in _OTHER_LOCK_FILES


@dataclass(frozen=True)
class Resolver:
    repo: Repo
    workspaces: Workspaces | None
    """Set-up and hooks run in these. Without them, a merge that needs either is not made."""

    async def resolve(self, change: Change, tip: str) -> Change | None:
        """Return the change as merged with `tip`, or None unless every conflict is resolved."""
        merged = await asyncio.to_thread(
            merge_change, self.repo, change.fork, change.submission.commit, tip
        )
        contents = await asyncio.to_thread(self._contents, merged)
        if not contents:
            return None
        parents = (tip, change.submission.commit)
        commit = await asyncio.to_thread(self._commit, merged.tree, contents, {}, parents)
        if locks := list(filter(is_lock_file, contents)):
            if not (written := await self._write_locks_again(commit, locks)):
                return None
            commit = await asyncio.to_thread(self._commit, merged.tree, contents, written, parents)
            contents |= written
        if not await self._passes_hooks(commit, tip, commit_message(change.submission)):
            return None
        digest = hashlib.sha256(repr(contents).encode()).hexdigest()
        return Change(change.submission, tip, Resolution(commit, tuple(contents), digest))

    def _contents(self, merged: MergedTree) -> dict[str, bytes] | None:
        """Give each conflicted file both insertions, or a lock file the target's version."""
        conflicts = _edits_of_both_sides(merged)
        if not conflicts or conflicts.keys() != set(merged.conflicts):
            return None
        with self._with_index(merged.tree) as git:
            drivers = index.attribute_values(git, "merge", conflicts, as_staged=True)
            filters = index.filters_of(git, conflicts, as_staged=True)
        default_driver = self.repo.settings.get("merge.default", "text")
        contents = {}
        for name, versions in conflicts.items():
            driver = default_driver if drivers[name] == "unspecified" else drivers[name]
            content = None
            if filters[name] not in ("unspecified", "unset"):
                return None  # What git stores is not the file's text.
            if is_lock_file(name):
                content = read_blob(self.repo.git, versions.target)
            elif driver in _MERGED_AS_TEXT:
                content = self._with_both_insertions(versions)
            if content is None:
                return None
            contents[name] = content
        return contents

    def _with_both_insertions(self, versions: _Versions) -> bytes | None:
        texts = []
        with blob_reader(self.repo.git) as chunks:
            for blob in versions:
                text = b""
                for chunk in chunks(blob):
                    if len(text) <= LARGE_FILE_BYTES:
                        text += chunk
                texts.append(text)
        return keep_both(*texts) if max(map(len, texts)) <= LARGE_FILE_BYTES else None

    async def _write_locks_again(self, commit: str, locks: list[str]) -> dict[str, bytes] | None:
        """Run set-up on the merged manifests and the target's lock files, and read those back."""
        if not self.workspaces:
            return None
        workspace = await self.workspaces.open(Lease(purpose="scratch", commit=commit))
        try:
            before = {name: await workspace.read(name) for name in locks}
            if not (await workspace.prepare(refresh=True)).ok:
                # The lock command is a guess, and the user's own `setup` may write these files.
                for name, content in before.items():
                    await workspace.write(name, content)
                if not (await workspace.prepare()).ok:
                    return None
            after = {name: await workspace.read(name) for name in locks}
        except (PathRefused, WorkspaceLost):
            return None
        finally:
            await workspace.close()
        # A file that set-up left alone would lose the change's edits, such as a newer version.
        return None if any(after[name] == before[name] for name in locks) else after

    async def _passes_hooks(self, commit: str, tip: str, message: str) -> bool:
        """Run the commit hooks, as `git commit` does after a conflict. They must edit no file."""
        found = await asyncio.to_thread(find_hooks, self.repo)
        if not any(hook.event == "pre-commit" for hook in found.hooks):
            return True
        if not self.workspaces:
            return False
        workspace = await self.workspaces.open(Lease(purpose="scratch", commit=commit, base=tip))
        try:
            await workspace.prepare()  # A hook fails if it lacks something that it needs.
            before = await workspace.snapshot(message)
            result, _ = await workspace.run_commit_hooks(message)
            return result.ok and (await workspace.snapshot(message)).commit == before.commit
        except WorkspaceLost:
            return False
        finally:
            await workspace.close()

    def _commit(
        self,
        tree: str,
        stored: Mapping[str, bytes],
        from_disk: Mapping[str, bytes],
        parents: tuple[str, ...],
    ) -> str:
        """Commit `tree` with these files replaced. git converts the line endings of `from_disk`."""
        with self._with_index(tree) as git:
            for name, content in stored.items():
                mode = tree_entries(git, tree, name)[name].mode
                index.add_stored_content(git, name, mode, content)
            for name, content in from_disk.items():
                Tree(git.cwd).write(name, content)
            index.add_to_index(git.with_settings("core.fileMode=false"), from_disk)
            return unsigned_commit(self.repo, index.write_tree(git), "Merge the target", *parents)

    @contextmanager
    def _with_index(self, tree: str) -> Iterator[Git]:
        """Yield a git with an empty folder and an index of `tree`, whose attributes it follows."""
        with tempfile.TemporaryDirectory() as folder:
            (files := Path(folder, "files")).mkdir()
            git = self.repo.git.at(files).with_env(
                GIT_DIR=str(self.repo.common_dir),
                GIT_WORK_TREE=str(files),
                GIT_INDEX_FILE=f"{folder}/index",
                GIT_LITERAL_PATHSPECS="1",
            )
            index.read_tree(git, tree)
            yield git


def _edits_of_both_sides(merged: MergedTree) -> dict[str, _Versions]:
    """Leave out the conflicts of another kind: links, submodules, new files and deleted ones."""
    blobs: dict[str, list[str]] = {}
    for entry in merged.unmerged:  # A file's entries are in the order of `_Versions`.
        mode, blob, *_ = entry.split()
        if mode in _FILE_MODES:
            blobs.setdefault(index.entry_path(entry), []).append(blob)
    return {name: _Versions(*ids) for name, ids in blobs.items() if len(ids) == 3}
