"""Reading, writing and searching a workspace from the host. Calls block."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISDIR

from gitteam.git.index import tracked_files, unignored_files, untracked_files
from gitteam.workspace.base import PathRefused, Search
from gitteam.workspace.files.search import git_grep, glob_matcher
from gitteam.workspace.files.submodules import filled_submodules
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree


@dataclass(frozen=True)
class WorkspaceFiles:
    worktree: Worktree
    root: Path
    borrowed: Mapping[str, Path]
    """Folders of the user's that commands see at these places in the tree."""

    def read(self, path: str) -> bytes:
        place, inside = self._locate(path)
        if place:
            return Tree(self.borrowed[place], self.root / place).read(inside)
        return self._tree.read(path)

    def write(self, path: str, data: bytes) -> None:
        if place := self._locate(path)[0]:
            raise PathRefused(f"{place} is borrowed from the checkout: a change there cannot land.")
        self._tree.write(path, data)

    def glob(self, pattern: str, path: str) -> list[str]:
        folder = self._searchable(path)
        wanted = glob_matcher(pattern, folder, str(self.root))
        git = self.worktree.timed_git
        names = unignored_files(git, folder) or untracked_files(git, [folder], with_ignored=True)
        for place, module in filled_submodules(self.worktree):
            inner = (f"{place}/{name}" for name in tracked_files(module.timed_git))
            names += [name for name in inner if folder == "." or name.startswith(f"{folder}/")]
        found = (name for name in sorted(set(names)) if wanted(name))
        return [
            name for name in found if (at := self._tree.status(name)) and not S_ISDIR(at.st_mode)
        ]

    def grep(self, search: Search) -> list[str]:
        folder = self._searchable(search.path)
        paths = self.glob(search.glob, search.path) if search.glob else [folder]
        # What is ignored is searched only when it is asked for by name.
        git = self.worktree.timed_git
        skip_ignored = folder == "." or bool(unignored_files(git, folder))
        return git_grep(git, search, paths, skip_ignored=skip_ignored)

    @property
    def _tree(self) -> Tree:
        return Tree(self.worktree.folder, self.root)

    def _locate(self, path: str) -> tuple[str, str]:
        """The borrowed folder that holds `path`, if one does, and the way on from there."""
        inside = self._tree.resolve(path)
        for place in self.borrowed:
            if f"{inside}/".startswith(f"{place}/"):
                return place, inside[len(place) + 1 :] or "."
        return "", inside

    def _searchable(self, path: str) -> str:
        place, inside = self._locate(path)
        if place:
            raise PathRefused(f"{place} is borrowed from the checkout.", "Search it with Bash.")
        if not self._tree.status(inside):
            raise PathRefused(f"{path} does not exist.")
        return inside
