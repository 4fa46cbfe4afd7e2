"""Reads, writes and searches a workspace's files from the host. All calls block."""

from collections.abc import Mapping
from pathlib import Path
from stat import S_ISDIR

from gitteam.git.index import ignored_paths, unignored_files, untracked_files
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.tree import Tree, is_within
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.reading.globs import glob_matcher
from gitteam.workspace.reading.search import files_to_search, search_files


class WorkspaceFiles:
    def __init__(self, worktree: Worktree, root: Path, mounted: Mapping[str, Path]) -> None:
        """`mounted` maps paths in the worktree to the user's folders that commands see there."""
        self._worktree, self._root, self._mounted = worktree, root, mounted
        self._tree = Tree(worktree.folder, root)

    def resolve(self, path: str) -> str:
        return self._tree.resolve(path)

    def read(self, path: str) -> bytes:
        resolved = self._tree.resolve(path)
        if mount := self._mount_containing(resolved):
            inside_mount = str(Path(resolved).relative_to(mount))
            return Tree(self._mounted[mount], self._root / mount).read(inside_mount)
        return self._tree.read(path)

    def write(self, path: str, data: bytes) -> None:
        if mount := self._mount_containing(self._tree.resolve(path)):
            raise PathRefused(f"{mount} is mounted from the checkout: a change there cannot land.")
        self._tree.write(path, data)

    def glob(self, pattern: str, path: str) -> list[str]:
        folder = self._resolve_for_search(path)
        matches = glob_matcher([pattern], folder, str(self._root))
        found = ((name, self._tree.lstat(name)) for name in filter(matches, self._names(folder)))
        return [name for name, status in found if status and not S_ISDIR(status.st_mode)]

    def grep(self, search: Search) -> list[str]:
        folder = self._resolve_for_search(search.path)
        names = files_to_search(search, self._names(folder), folder, str(self._root))

        def ignored() -> list[str]:
            git = self._worktree.timed_git
            if not unignored_files(git, folder):
                return []  # Its ignored files were searched.
            return [name for name in ignored_paths(git, ()) if is_within(name, folder)]

        return search_files(search, self._tree.read_each(names), ignored)

    def _names(self, folder: str) -> list[str]:
        """List the files under `folder`. Ignored ones are listed only if all of it is ignored."""
        git = self._worktree.timed_git
        names = set(unignored_files(git, folder))
        for prefix, module in self._worktree.submodules():
            inner = (f"{prefix}/{name}" for name in unignored_files(module.timed_git, "."))
            names = (names - {prefix}) | {name for name in inner if is_within(name, folder)}
        listed = names or untracked_files(git, [folder], with_ignored=True)
        return sorted(name.removesuffix("/") for name in listed)

    def _mount_containing(self, name: str) -> str | None:
        return next((mount for mount in self._mounted if is_within(name, mount)), None)

    def _resolve_for_search(self, path: str) -> str:
        resolved = self._tree.resolve(path)
        if mount := self._mount_containing(resolved):
            raise PathRefused(f"{mount} is mounted from the checkout.", "Search it with Bash.")
        if not self._tree.lstat(resolved):
            raise PathRefused(f"{path} does not exist.")
        return resolved
