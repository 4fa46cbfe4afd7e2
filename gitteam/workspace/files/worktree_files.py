"""Reads, writes and searches a workspace's files from the host. All calls block."""

from collections.abc import Mapping
from pathlib import Path
from stat import S_ISDIR

from gitteam.git.index import tracked_files, unignored_files, untracked_files
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.search import git_grep, glob_matcher
from gitteam.workspace.files.tree import Tree, is_within
from gitteam.workspace.files.worktree import Worktree


class WorkspaceFiles:
    def __init__(self, worktree: Worktree, root: Path, mounted: Mapping[str, Path]) -> None:
        """`mounted` maps paths in the worktree to the user's folders that commands see there."""
        self._worktree, self._root, self._mounted = worktree, root, mounted
        self._tree = Tree(worktree.folder, root)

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
        matches = glob_matcher(pattern, folder, str(self._root))
        git, tree = self._worktree.timed_git, self._tree
        names = unignored_files(git, folder) or untracked_files(git, [folder], with_ignored=True)
        for prefix, module in self._worktree.submodules():
            inner = (f"{prefix}/{name}" for name in tracked_files(module.timed_git))
            names += [name for name in inner if folder == "." or name.startswith(f"{folder}/")]
        found = ((name, tree.lstat(name)) for name in sorted(set(names)) if matches(name))
        return [name for name, status in found if status and not S_ISDIR(status.st_mode)]

    def grep(self, search: Search) -> list[str]:
        folder = self._resolve_for_search(search.path)
        paths = self.glob(search.glob, search.path) if search.glob else [folder]
        # An ignored folder is searched only if the search names it.
        git = self._worktree.timed_git
        skip_ignored = folder == "." or bool(unignored_files(git, folder))
        return git_grep(git, search, paths, skip_ignored=skip_ignored)

    def _mount_containing(self, name: str) -> str | None:
        return next((mount for mount in self._mounted if is_within(name, mount)), None)

    def _resolve_for_search(self, path: str) -> str:
        resolved = self._tree.resolve(path)
        if mount := self._mount_containing(resolved):
            raise PathRefused(f"{mount} is mounted from the checkout.", "Search it with Bash.")
        if not self._tree.lstat(resolved):
            raise PathRefused(f"{path} does not exist.")
        return resolved
