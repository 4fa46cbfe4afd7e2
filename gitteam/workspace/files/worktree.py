"""Checks out, stages, commits and merges a folder of files, using git on the host.

The folder is not registered with `git worktree`, so the repository has no entry to race on or to
prune, and no branch is ever checked out. git is given every path, so it never reads the folder's
own `.git`, and it runs only plumbing commands, which never enter a nested repository.
Submodules are checked out as plain files from the user's own clones of them. Nothing is fetched.
"""

import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from gitteam.git import diffs, index, merges, objects, refs, worktrees
from gitteam.git.command import Git, GitError
from gitteam.git.config import GITTEAM_IDENTITY
from gitteam.git.drivers import COMMIT_VARIABLE, FOLDER_VARIABLE, is_true
from gitteam.git.repo import Repo
from gitteam.workspace.files.conversion import (
    conversion_digest,
    file_system_settings,
    may_change_untouched_files,
)
from gitteam.workspace.files.filtered_conflicts import with_plain_conflicts
from gitteam.workspace.files.staging import Staging
from gitteam.workspace.files.tree import Tree

_TIMEOUT_SECONDS = 900
_SETTINGS = (
    *("core.sparseCheckout=false", "core.splitIndex=false", "core.untrackedCache=false"),
    *("core.ignoreStat=false", "core.trustctime=true", "core.safecrlf=false", "index.sparse=false"),
    "index.skipHash=false",  # The checksum is how a damaged index is noticed.
    # An agent can write .lfsconfig, so git-lfs may use only what the user has already fetched.
    *("lfs.url=file:///dev/null", "lfs.skipdownloaderrors=true"),
)
_CONFLICT_MARKER = re.compile(rb"^(<{7,} yours|>{7,} target)-0-g[0-9a-f]{40}", re.MULTILINE)


@dataclass(frozen=True)
class Worktree:
    repo: Repo
    folder: Path
    index: Path

    @cached_property
    def git(self) -> Git:
        git = self.repo.tree_git.at(self.folder).with_settings(
            *_SETTINGS,
            *file_system_settings(self.index.parent),
            # A relative path in these starts at the user's checkout.
            f"core.attributesFile={self.repo.attributes_file}",
            f"core.excludesFile={self.repo.excludes_file}",
        )
        return git.with_env(
            **{FOLDER_VARIABLE: str(self.folder)},
            GIT_DIR=str(self.repo.common_dir),
            GIT_WORK_TREE=str(self.folder),
            GIT_INDEX_FILE=str(self.index),
        )

    @cached_property
    def timed_git(self) -> Git:
        """Use this for commands that read the folder, where a FIFO named .gitignore hangs git."""
        return self.git.with_timeout(_TIMEOUT_SECONDS)

    @cached_property
    def files(self) -> Tree:
        return Tree(self.folder)

    def check_out(self, commit: str, untouched_at: str = "") -> None:
        """Check out `commit`. This is faster if the files are known to equal `untouched_at`."""
        # The sandbox's index is now out of date, and `stage` would follow it.
        with suppress(PermissionError):
            self.files.remove(".git/index")
        git, was_empty = self._git_for(commit), not self.index.exists()
        if not untouched_at:
            worktrees.reset_files(git, commit)
        else:
            # git rereads each file that was written in the same second as the index. After that
            # second, any edit changes the file's mtime, so it is safe to mark the index newer.
            if time.time() > self.index.stat().st_mtime + 2:
                self.index.touch()
            if untouched_at != commit:
                worktrees.switch_files(git, untouched_at, commit)
        if untouched_at != commit:
            self._convert_again_if_needed(commit, was_empty)
        self._check_out_submodules(commit)

    def protect_untouched_files(self, commit: str) -> None:
        """Keep git from filtering, and so changing, files that nobody edits after a checkout."""
        if may_change_untouched_files(self.repo, commit):
            self.make_index_newer_than_files()

    def make_index_newer_than_files(self) -> None:
        """git rereads files from the same second as the index, so this waits for the next one."""
        time.sleep(1.02 - time.time() % 1)
        self.index.touch()

    def submodules(self, prefix: str = "") -> Iterator[tuple[str, "Worktree"]]:
        """Yield the path and worktree of each checked-out submodule, including nested ones."""
        for name in sorted(self._submodule_names()):
            if self.files.is_folder(name) and (module := self._submodule(name)):
                yield prefix + name, module
                yield from module.submodules(f"{prefix}{name}/")

    def stage(self, excluded: Iterable[str], base: str) -> tuple[bool, list[str]]:
        """Update the index. Return whether it changed, and the files that git cannot store."""
        agents_index = Tree(self.folder / ".git").read_if_there("index")
        # A new repository from `git init` does not know which ignored files are tracked.
        is_replaced = not self.files.lstat(".git/objects/info/alternates")
        if is_replaced or agents_index == self.index.read_bytes():
            agents_index = b""
        return self._staging(excluded, base).stage(agents_index)

    def unsafe_line_endings(self, base: str, changed: Iterable[str]) -> list[str]:
        """Staging never refuses these, so that the work is saved."""
        if not is_true(self.repo.settings.get("core.safecrlf")):
            return []
        return self._staging((), base).unsafe_line_endings(changed)

    def commit(self, tree: str, message: str, *parents: str) -> str:
        try:
            return objects.commit_tree(self.git, tree, message, *parents)
        except GitError:
            git = self.git.with_settings(*GITTEAM_IDENTITY)
            return objects.commit_tree(git, tree, message, *parents)

    def current_tree(self, excluded: Iterable[str] = ()) -> str:
        """Write a git tree of the files as they are now, without changing the index."""
        copy = replace(self, index=self.index.with_name("draft-index"))
        shutil.copy2(self.index, copy.index)
        copy.stage(excluded, index.write_tree(copy.git))
        return index.write_tree(copy.git)

    def save_to_ref(self, ref: str, message: str) -> bool:
        """Commit any changes to `ref`, and return whether there were any."""
        if not index.unstaged_files(self.timed_git):
            return False
        parent = refs.commit_of(self.git, ref) or refs.rev_parse(self.repo.git, "HEAD")
        refs.set_refs(self.git, {ref: self.commit(self.current_tree(), message, parent)})
        return True

    def merge(self, ours: str, theirs: str, message: str) -> tuple[str, merges.MergedTree]:
        """Make a merge commit, which may contain conflict markers. No file or ref changes."""
        # The markers show these names, which git resolves as it does the output of `git describe`.
        git, names = self._git_for(theirs), (f"yours-0-g{ours}", f"target-0-g{theirs}")
        in_parts = merges.needs_merge_in_parts(self.repo, ours, theirs)
        merged = merges.merge_tree(git, *names, in_parts=in_parts)
        if merged.conflicts and self.repo.drivers:
            merged = with_plain_conflicts(git, merged, *names)
        return self.commit(merged.tree, message, ours, theirs), merged

    def changed(self, old: str, new: str) -> tuple[str, ...]:
        return () if old == new else tuple(diffs.changed_paths(self.repo.git, old, new))

    def with_conflict_markers(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if _CONFLICT_MARKER.search(self.files.read_if_there(name))]

    def nested_repositories(self, names: Iterable[str]) -> list[str]:
        folders = {str(folder) for name in names for folder in PurePosixPath(name).parents}
        return sorted(each for each in folders - {"."} if self.files.lstat(f"{each}/.git"))

    def _staging(self, excluded: Iterable[str], base: str) -> Staging:
        private = [driver.name for driver in self.repo.drivers if driver.may_hold_a_key]
        return Staging(self.timed_git, self.files, list(excluded), base, private)

    def _git_for(self, commit: str) -> Git:
        """A driver's script is taken from `commit`, since the folder may not have it yet."""
        return self.timed_git.with_env(**{COMMIT_VARIABLE: commit})

    def _convert_again_if_needed(self, commit: str, was_empty: bool) -> None:
        """git leaves a file as it is when only attributes, settings or a filter have changed."""
        record = self.index.with_name("conversion")
        digest = conversion_digest(self.repo, commit)
        is_current = record.exists() and record.read_bytes() == digest
        if is_current and not may_change_untouched_files(self.repo, commit):
            return
        if not was_empty:
            self.index.unlink()
            worktrees.reset_files(self._git_for(commit), commit)
        record.write_bytes(digest)

    def _check_out_submodules(self, commit: str) -> None:
        commits = index.submodule_commits(self.timed_git) if self.files.lstat(".gitmodules") else {}
        available = {
            name: module
            for name in commits
            if (module := self._submodule(name)) and refs.commit_of(module.repo.git, commits[name])
        }
        # git leaves behind the files of a submodule that the commit no longer has.
        for name in self._submodule_names() - available.keys():
            self.files.remove(name)
            worktrees.reset_files(self._git_for(commit), commit)
            shutil.rmtree(self.index.parent / "modules" / quote(name, safe=""))
        for name, module in available.items():
            self.files.make_folder(name)
            module.index.parent.mkdir(parents=True, exist_ok=True)
            index.clean(module.timed_git)
            module.check_out(commits[name])

    def _submodule_names(self) -> set[str]:
        return {unquote(each.name) for each in self.index.parent.glob("modules/*")}

    def _submodule(self, name: str) -> "Worktree | None":
        if not (self.repo.root / name / ".git").exists():
            return None
        index_file = self.index.parent / "modules" / quote(name, safe="") / "index"
        return Worktree(Repo.discover(self.repo.root / name), self.folder / name, index_file)
