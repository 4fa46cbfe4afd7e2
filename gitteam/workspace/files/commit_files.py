"""Reads one commit's files from git's objects, so it sees no untracked file and cannot write."""

import asyncio
import posixpath

from gitteam.git.command import Git
from gitteam.git.objects import read_path, tree_paths
from gitteam.git.repo import Repo
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.search import git_grep, glob_matcher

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

    async def read(self, path: str) -> bytes:
        inside = self.relative(path)
        name = "" if inside == "." else inside
        kind, content = await asyncio.to_thread(read_path, self._git, self.commit, name)
        if kind != "blob":
            raise PathRefused(f"{path} {_UNREADABLE.get(kind, 'does not exist in this commit')}.")
        return content

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        folder = self.relative(path)
        matches = glob_matcher(pattern, folder, self.root)
        return list(filter(matches, await asyncio.to_thread(self._files_under, folder)))

    async def grep(self, search: Search) -> list[str]:
        return await asyncio.to_thread(self._grep, search)

    def _files_under(self, folder: str) -> list[str]:
        names = tree_paths(self._git, self.commit, folder)
        if not names and folder != ".":
            raise PathRefused(f"{folder} does not exist in this commit.")
        return names

    def _grep(self, search: Search) -> list[str]:
        folder = self.relative(search.path)
        names = self._files_under(folder)
        paths = [folder]
        if search.glob:
            paths = list(filter(glob_matcher(search.glob, folder, self.root), names))
        lines = git_grep(self._git, search, paths, commit=self.commit)
        return [line.removeprefix(f"{self.commit}:") for line in lines]
