"""Reads the work in a folder that is in use, and changes neither it nor the repository.

The tree is made with a scratch index and a scratch object store. All calls block.
"""

import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gitteam.git import index, integrity
from gitteam.git.command import Git
from gitteam.git.drivers import FOLDER_VARIABLE
from gitteam.git.repo import Repo
from gitteam.workspace.files.slot_state import SlotState
from gitteam.workspace.files.slots import excluded_paths
from gitteam.workspace.files.staging import Staging, tree_of_checkout
from gitteam.workspace.files.tree import Tree
from gitteam.workspace.files.worktree import Worktree

# git waits for ever on a FIFO named .gitignore.
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Preview:
    repo: Repo
    scratch: Path

    def with_objects(self, git: Git) -> Git:
        """Return a git that also reads the trees made here, and writes objects only here."""
        git = git.with_env(GIT_OBJECT_DIRECTORY=str(self.scratch / "objects"))
        return git.with_settings("core.fsync=none")

    def tree_of_persons_folder(self, folder: Path) -> str:
        git = self.repo.tree_git.at(folder).with_env(**{FOLDER_VARIABLE: str(folder)})
        return tree_of_checkout(self.with_objects(git), self.scratch, files="all")

    def tree_of_slot(self, folder: Path, state: SlotState) -> tuple[str, list[str]]:
        """Return the tree of an agent's files, and those left out as too large or unreadable."""
        worktree = Worktree(self.repo, folder / "tree", folder / "index")
        git = self.with_objects(worktree.git).with_timeout(_TIMEOUT_SECONDS)
        git = git.with_env(GIT_INDEX_FILE=str(self.scratch / "index"))
        if integrity.is_whole_index(worktree.index):
            # copy2 keeps the index's time, which git uses to tell which files to read again.
            shutil.copy2(worktree.index, self.scratch / "index")
        else:
            index.read_tree(git, state.head)
        excluded = list(excluded_paths(state, worktree.files))
        staging = Staging(git, worktree.files, excluded, state.base, private_filters=())
        present = staging.remove_missing(index.unstaged_files(git, excluded))
        # git gets copies, since the agent could put a link in a file's place just as git opens it.
        copies = self.scratch / "files"
        copies.mkdir()
        modes = {name: status.st_mode for name, status in present.items()}
        left_out = _copy_files(modes, worktree.files, Tree(copies))
        git = git.at(copies).with_env(GIT_WORK_TREE=str(copies))
        index.add_to_index(git, present.keys() - left_out)
        return index.write_tree(git), left_out


@contextmanager
def previewing(repo: Repo) -> Iterator[Preview]:
    with tempfile.TemporaryDirectory(prefix="gitteam-diff-") as scratch:
        alternates = Path(scratch, "objects/info/alternates")
        alternates.parent.mkdir(parents=True)
        alternates.write_bytes(bytes(repo.common_dir / "objects"))
        yield Preview(repo, Path(scratch))


def _copy_files(modes: dict[str, int], source: Tree, copies: Tree) -> list[str]:
    """Return the names that could not be copied."""
    left_out = []
    for name, content in source.read_each(sorted(modes)):
        if content is not None:
            copies.replace(name, content, 0o600 | modes[name] & stat.S_IXUSR)
        elif target := source.link_target(name):
            copies.link(name, target)
        else:
            left_out.append(name)
    return left_out
