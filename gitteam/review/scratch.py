"""Opens the repository so that every write goes to a temporary folder, and none to `.git`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.data_folders import listed_folders
from gitteam.errors import GitteamError
from gitteam.git.command import Git
from gitteam.git.config import GITTEAM_IDENTITY
from gitteam.git.index import has_conflicts
from gitteam.git.objects import commit_tree
from gitteam.git.refs import tree_of
from gitteam.git.repo import Repo
from gitteam.paths import OBJECT_STORE, TeamPaths
from gitteam.storage import private_dir
from gitteam.workspace.files.staging import tree_of_checkout


@dataclass(frozen=True)
class ScratchRepo(Repo):
    folder: Path

    @cached_property
    def git(self) -> Git:
        settings = (f"lfs.storage={self.folder / 'lfs'}", "core.splitIndex=false")
        return Git(self.root, settings, {"GIT_OBJECT_DIRECTORY": str(self.folder / "objects")})

    def snapshot(self, head: str, *, staged_only: bool) -> str:
        """Return a commit that holds `head` plus the uncommitted edits to tracked files."""
        git = self.tree_git.with_settings("core.safecrlf=false")
        if staged_only and has_conflicts(git):
            raise GitteamError("The index has unresolved conflicts.", "Resolve and stage them.")
        tree = tree_of_checkout(git, self.folder, files="staged" if staged_only else "tracked")
        if tree == tree_of(git, head):
            return head
        return self.make_commit(tree, "Uncommitted\n", head)

    def make_commit(self, tree: str, message: str, *parents: str) -> str:
        return commit_tree(self.git.with_settings(*GITTEAM_IDENTITY), tree, message, *parents)


@dataclass(frozen=True)
class ScratchPaths(TeamPaths):
    repo: ScratchRepo

    @property
    def shared(self) -> Path:
        return self.repo.folder / "shared"

    @property
    def state(self) -> Path:
        return self.repo.folder / "state"

    @property
    def workspaces(self) -> Path:
        return self.repo.folder / "workspaces" / self.team

    @property
    def object_store(self) -> Path:
        """Use the clone's own store if it has one, since a long history takes long to pack."""
        stores = (folder / OBJECT_STORE for folder in listed_folders(self.repo.common_dir))
        return next(filter(Path.is_dir, stores), super().object_store)


@contextmanager
def open_scratch_repo(repo: Repo) -> Iterator[ScratchRepo]:
    with tempfile.TemporaryDirectory(prefix="gitteam-review-") as name:
        folder = Path(name).resolve()
        alternates = private_dir(folder / "objects/info") / "alternates"
        alternates.write_bytes(os.fsencode(repo.common_dir / "objects") + b"\n")
        yield ScratchRepo(repo.root, repo.common_dir, folder)
