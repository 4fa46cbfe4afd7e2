"""Reads one commit's files from git's objects, so it sees no untracked file and cannot write."""

import asyncio
import os
import posixpath
from functools import cached_property

from gitteam.git.command import Git
from gitteam.git.objects import LINK_MODE, TreeEntry, read_blob, read_path, tree_entries
from gitteam.git.repo import Repo
from gitteam.git.streams import BlobReader, blob_reader
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.tree import MAX_FILE_BYTES, MAX_LINKS, is_within
from gitteam.workspace.reading.globs import glob_matcher
from gitteam.workspace.reading.search import files_to_search, search_files

_UNREADABLE = {
    "tree": "is a folder. List it with Glob",
    "symlink": "is a link that leads out of the repository",
    "dangling": "is a link to nothing",
    "loop": "is a link to itself",
}


def objects_git(repo: Repo) -> Git:
    """Return a git that ignores the checkout, whose attributes could mark code as binary."""
    git_dir = repo.common_dir
    return repo.git.at(git_dir).with_env(
        GIT_DIR=str(git_dir),
        GIT_WORK_TREE=str(git_dir),
        GIT_INDEX_FILE=str(git_dir / "gitteam-no-index"),
        GIT_LITERAL_PATHSPECS="1",
    )


class CommitFiles:
    def __init__(self, repo: Repo, commit: str) -> None:
        self.commit = commit
        self.root = str(repo.root)
        self._git = objects_git(repo)

    def relative(self, path: str) -> str:
        """Return `path` as git names it, or "." for the root."""
        inside = posixpath.relpath(posixpath.join(self.root, path), self.root)
        if "\0" in path or inside.partition("/")[0] == "..":
            raise PathRefused(f"{path} is outside the repository.", f"Stay under {self.root}.")
        return inside

    async def resolve(self, path: str) -> str:
        return await asyncio.to_thread(self._resolve, path)

    async def read(self, path: str) -> bytes:
        inside = self.relative(path)
        name = "" if inside == "." else inside
        kind, content = await asyncio.to_thread(read_path, self._git, self.commit, name)
        if kind != "blob":
            raise PathRefused(f"{path} {_UNREADABLE.get(kind, 'does not exist in this commit')}.")
        return content

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        folder = self.relative(path)
        matches = glob_matcher([pattern], folder, self.root)
        return list(filter(matches, await asyncio.to_thread(self._entries_under, folder)))

    async def grep(self, search: Search) -> list[str]:
        return await asyncio.to_thread(self._grep, search)

    def _entries_under(self, folder: str) -> dict[str, TreeEntry]:
        entries = tree_entries(self._git, self.commit, folder)
        if not entries and folder != ".":
            raise PathRefused(f"{folder} does not exist in this commit.")
        return entries

    def _grep(self, search: Search) -> list[str]:
        folder = self.relative(search.path)
        entries = self._entries_under(folder)
        names = files_to_search(search, entries, folder, self.root)
        with blob_reader(self._git) as chunks:
            return search_files(search, ((name, _content(chunks, entries[name])) for name in names))

    def _resolve(self, path: str) -> str:
        for _ in range(MAX_LINKS):
            path = self.relative(path)
            if not (link := next((name for name in self._links if is_within(path, name)), None)):
                return path
            target = os.fsdecode(read_blob(self._git, self._links[link]))
            path = posixpath.join(posixpath.dirname(link), target) + path.removeprefix(link)
        raise PathRefused(f"{path} {_UNREADABLE['loop']}.")

    @cached_property
    def _links(self) -> dict[str, str]:
        entries = self._entries_under(".").items()
        return {name: entry.id for name, entry in entries if entry.mode == LINK_MODE}


def _content(chunks: BlobReader, entry: TreeEntry) -> bytes | None:
    """Return None for what is not a regular file, or is too large to search."""
    if not entry.mode.startswith("100"):
        return None
    kept, size = [], 0
    for chunk in chunks(entry.id):
        size += len(chunk)
        if size <= MAX_FILE_BYTES:
            kept.append(chunk)
    return b"".join(kept) if size <= MAX_FILE_BYTES else None
