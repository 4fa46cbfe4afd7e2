"""A folder of files and its index, moved between commits by git on the host.

It is not registered with `git worktree`: the repository gets no entry to race on or to prune, and
no branch is ever checked out. git is told where everything is, so it never reads the folder's own
`.git`, and it gets only plumbing commands, which never enter a nested repository.
"""

import re
import shutil
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from gitteam.git.command import Git, GitError
from gitteam.git.diffs import changed_paths
from gitteam.git.index import (
    add_placeholders,
    add_to_index,
    remove_from_index,
    unstaged_files,
    write_tree,
)
from gitteam.git.merges import merge_tree
from gitteam.git.objects import commit_tree
from gitteam.git.refs import commit_of, rev_parse, set_refs
from gitteam.git.repo import Repo
from gitteam.git.worktrees import reset_files, switch_files
from gitteam.workspace.files.tree import Tree

_GIT_SECONDS = 900
_SETTINGS = (
    *("core.sparseCheckout=false", "core.splitIndex=false", "core.untrackedCache=false"),
    *("core.ignoreStat=false", "core.trustctime=true", "core.safecrlf=false", "index.sparse=false"),
    # An agent can write .lfsconfig, so git-lfs may use only what the user has already fetched.
    *("lfs.url=file:///dev/null", "lfs.skipdownloaderrors=true"),
)
_NOBODY = ("user.name=gitteam", "user.email=gitteam@localhost")
_MARKER = re.compile(rb"^(<{7,} yours|>{7,} target)-0-g[0-9a-f]{40}", re.MULTILINE)


@dataclass(frozen=True)
class Worktree:
    repo: Repo
    folder: Path
    index: Path

    @cached_property
    def git(self) -> Git:
        git = self.repo.tree_git.at(self.folder).with_settings(*_SETTINGS)
        return git.with_env(
            GIT_DIR=str(self.repo.common_dir),
            GIT_WORK_TREE=str(self.folder),
            GIT_INDEX_FILE=str(self.index),
        )

    @cached_property
    def timed_git(self) -> Git:
        """Use this for commands that read the folder, where a FIFO named .gitignore hangs git."""
        return self.git.with_timeout(_GIT_SECONDS)

    @cached_property
    def files(self) -> Tree:
        return Tree(self.folder, self.folder)

    def check_out(self, commit: str) -> None:
        """Make the tracked files those of `commit`, whatever was done to them."""
        reset_files(self.timed_git, commit)

    def move_untouched(self, old: str, new: str) -> None:
        """A quicker checkout, for files that nothing has touched since that of `old`."""
        # git rereads each file that was written in the same second as the index. Once that second
        # is over, any later edit shows in the file's time, so the index may pass for newer.
        if time.time() > self.index.stat().st_mtime + 2:
            self.index.touch()
        if old != new:
            switch_files(self.timed_git, old, new)

    def stage(self, leave_out: Iterable[str], any_object: str) -> tuple[bool, list[str]]:
        """Bring the index up to date. Returns whether it changed, and what git cannot store."""
        git, leave_out = self.timed_git, list(leave_out)
        entered: set[str] = set()
        while True:
            names = unstaged_files(git, leave_out)
            found = {name.rstrip("/"): self.files.status(name) for name in names}
            folders = {name for name in found if self.files.is_folder(name)} - entered
            if not folders:
                break
            # git stops at a nested repository, unless the index holds a file of it. The entry made
            # up for that has no file, so it goes again below.
            add_placeholders(git, [f"{name}/.gitteam-seed" for name in folders], any_object)
            entered |= folders
        present = {name: status for name, status in found.items() if status and name not in entered}
        unfit = [name for name, status in present.items() if not _storable(status.st_mode)]
        remove_from_index(git, found.keys() - present.keys() - entered)
        add_to_index(git, present.keys() - unfit)
        return bool(found), unfit

    def commit(self, tree: str, message: str, *parents: str) -> str:
        try:
            return commit_tree(self.git, tree, message, *parents)
        except GitError:
            return commit_tree(self.git.with_settings(*_NOBODY), tree, message, *parents)

    def draft(self, leave_out: Iterable[str] = ()) -> str:
        """The tree of the files as they are now. The index stays as it is."""
        copy = replace(self, index=self.index.with_name("draft-index"))
        shutil.copy2(self.index, copy.index)
        copy.stage(leave_out, write_tree(copy.git))
        return write_tree(copy.git)

    def save_aside(self, ref: str, message: str) -> bool:
        """Add any changes to `ref`. True if there were some."""
        if not unstaged_files(self.timed_git):
            return False
        parent = commit_of(self.git, ref) or rev_parse(self.repo.git, "HEAD")
        set_refs(self.git, {ref: self.commit(self.draft(), message, parent)})
        return True

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, markers included, and the paths in conflict. No file changes."""
        # Markers show the names given here, and git reads these as it does those of `describe`.
        merged = merge_tree(self.timed_git, f"yours-0-g{ours}", f"target-0-g{theirs}")
        return merged.tree, merged.conflicts

    def changed(self, old: str, new: str) -> list[str]:
        if old == new:
            return []
        return changed_paths(self.git, old, new)

    def with_markers(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if _MARKER.search(self.files.read_if_there(name))]

    def nested_repositories(self, names: Iterable[str]) -> list[str]:
        folders = {str(folder) for name in names for folder in PurePosixPath(name).parents}
        return sorted(each for each in folders - {"."} if self.files.status(f"{each}/.git"))


def _storable(mode: int) -> bool:
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and bool(mode & stat.S_IRUSR))
