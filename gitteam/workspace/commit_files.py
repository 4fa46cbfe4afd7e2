"""The files of one commit, read through git objects: nothing untracked, and no way to write."""

import asyncio
import os
import posixpath
import re
from collections.abc import Callable

from pathspec import GitIgnoreSpec

from gitteam.git import Git, Repo
from gitteam.workspace.base import PathRefused, Search

_SEARCH_SECONDS = 60
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_GREP_MODES = {"content": "-n", "files_with_matches": "-l", "count": "-c"}
_UNREADABLE = {
    "tree": "is a folder. List it with Glob",
    "symlink": "is a link that leads out of the repository",
    "dangling": "is a link to nothing",
    "loop": "is a link to itself",
}


def objects_git(repo: Repo) -> Git:
    """git without the checkout or its index, whose attributes could pass code off as binary."""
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
        self._root = str(repo.root)
        self._git = objects_git(repo)

    @property
    def root(self) -> str:
        return self._root

    def relative(self, path: str) -> str:
        """`path` as git names it, or "." for the root."""
        inside = posixpath.relpath(posixpath.join(self._root, path), self._root)
        if "\0" in path or inside.partition("/")[0] == "..":
            raise PathRefused(f"{path} is outside the repository.", f"Stay under {self._root}.")
        return inside

    async def read(self, path: str) -> bytes:
        return await asyncio.to_thread(self._read, path)

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        folder = self.relative(path)
        wanted = self._matcher(pattern, folder)
        return list(filter(wanted, await asyncio.to_thread(self._files_under, folder)))

    async def grep(self, search: Search) -> list[str]:
        return await asyncio.to_thread(self._grep, search)

    def _read(self, path: str) -> bytes:
        inside = self.relative(path)
        name = os.fsencode(f"{self.commit}:{'' if inside == '.' else inside}\0")
        answer = self._git.raw(
            "cat-file", "--batch=%(objecttype) ", "--follow-symlinks", "-z", stdin=name
        )
        header, _, content = answer.partition(b"\n")
        kind = os.fsdecode(header).partition(" ")[0]
        if kind != "blob":
            raise PathRefused(f"{path} {_UNREADABLE.get(kind, 'does not exist in this commit')}.")
        return content[:-1]

    def _files_under(self, folder: str) -> list[str]:
        names = self._git.fields("ls-tree", "-r", "-z", "--name-only", self.commit, "--", folder)
        if not names and folder != ".":
            raise PathRefused(f"{folder} does not exist in this commit.")
        return names

    def _matcher(self, pattern: str, folder: str) -> Callable[[str], bool]:
        if pattern.startswith(self._root + "/"):
            pattern, folder = pattern.removeprefix(self._root), "."
        try:
            spec = GitIgnoreSpec.from_lines(_expand_braces(pattern.removeprefix("./")))
        except (ValueError, re.error):
            raise PathRefused(f"`{pattern}` is not a valid glob.") from None
        return lambda name: spec.match_file(name.removeprefix(f"{folder}/"))

    def _grep(self, search: Search) -> list[str]:
        folder = self.relative(search.path)
        names = self._files_under(folder)
        paths = [folder]
        if search.glob:
            paths = list(filter(self._matcher(search.glob, folder), names))
        options = ["-I", "--no-column", _GREP_MODES[search.mode], f"-C{search.context}"]
        options += ["-i"] * search.ignore_case
        # In batches, so that a large tree stays within the limit on a command's length.
        return [
            line.removeprefix(f"{self.commit}:")
            for start in range(0, len(paths), 2000)
            for line in self._matches(
                *options, "-e", search.pattern, self.commit, "--", *paths[start : start + 2000]
            )
        ]

    def _matches(self, *arguments: str) -> list[str]:
        result = self._git.attempt("grep", "-P", *arguments, timeout=_SEARCH_SECONDS)
        if b"USE_LIBPCRE" in result.stderr:  # Apple's git has no Perl expressions.
            result = self._git.attempt("grep", "-E", *arguments, timeout=_SEARCH_SECONDS)
        if result.returncode > 1:
            raise PathRefused(f"The search failed: {os.fsdecode(result.stderr).strip()}")
        return result.stdout.decode(errors="replace").split("\n")[:-1]


def _expand_braces(pattern: str) -> list[str]:
    found = _BRACES.search(pattern)
    if not found:
        return [pattern]
    return [
        expanded
        for choice in found[1].split(",")
        for expanded in _expand_braces(pattern[: found.start()] + choice + pattern[found.end() :])
    ]
