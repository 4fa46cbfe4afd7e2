"""A folder of files and its index, moved between commits by git on the host.

It is not registered with `git worktree`: the repository gets no entry to race on or to prune, and
no branch is ever checked out. git is told where everything is, so it never reads the folder's own
`.git`, and it gets only plumbing commands, which never enter a nested repository.
"""

import os
import re
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from gitteam.git.command import Git, GitError
from gitteam.git.repo import Repo
from gitteam.workspace.files.tree import Tree

# A FIFO named .gitignore would hold git for ever.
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
    def files(self) -> Tree:
        return Tree(self.folder, self.folder)

    def check_out(self, commit: str) -> None:
        """Make the tracked files those of `commit`, whatever was done to them."""
        self.git.raw("read-tree", "--reset", "-u", commit, timeout=_GIT_SECONDS)

    def move_untouched(self, old: str, new: str) -> None:
        """A quicker checkout, for files that nothing has touched since that of `old`."""
        # git rereads each file that was written in the same second as the index. Once that second
        # is over, any later edit shows in the file's time, so the index may pass for newer.
        if time.time() > self.index.stat().st_mtime + 2:
            self.index.touch()
        if old != new:
            self.git.raw("read-tree", "-m", "-u", old, new, timeout=_GIT_SECONDS)

    def clean(self, keep: Iterable[str]) -> None:
        self.git.raw("clean", "-ffdxq", *_excluding(keep), timeout=_GIT_SECONDS)

    def names(self, *options: str) -> list[str]:
        listing = self.git.raw("ls-files", "-z", *options, timeout=_GIT_SECONDS)
        return os.fsdecode(listing).split("\0")[:-1]

    def stage(self, leave_out: Iterable[str], any_object: str) -> tuple[bool, list[str]]:
        """Bring the index up to date. Returns whether it changed, and what git cannot store."""
        options = ("-m", "-o", "--exclude-standard", *_excluding(leave_out))
        entered: set[str] = set()
        while True:
            found = {name.rstrip("/"): self.files.status(name) for name in self.names(*options)}
            folders = {name for name in found if self.files.is_folder(name)} - entered
            if not folders:
                break
            # git stops at a nested repository, unless the index holds a file of it. The entry made
            # up for that has no file, so it goes again below.
            seeds = "".join(f"100644 {any_object}\t{name}/.gitteam-seed\0" for name in folders)
            self.git.raw("update-index", "-z", "--index-info", stdin=os.fsencode(seeds))
            entered |= folders
        present = {name: status for name, status in found.items() if status and name not in entered}
        unfit = [name for name, status in present.items() if not _storable(status.st_mode)]
        self._update_index(found.keys() - present.keys() - entered, "--force-remove")
        self._update_index(present.keys() - unfit, "--add", "--remove", "--replace")
        return bool(found), unfit

    def commit(self, tree: str, message: str, *parents: str) -> str:
        arguments = ("commit-tree", "--no-gpg-sign", tree, *(f"-p{each}" for each in parents))
        text = message.replace("\0", "").encode(errors="replace")
        try:
            return self.git.run(*arguments, stdin=text)
        except GitError:
            return self.git.with_settings(*_NOBODY).run(*arguments, stdin=text)

    def draft(self, leave_out: Iterable[str] = ()) -> str:
        """The tree of the files as they are now. The index stays as it is."""
        copy = replace(self, index=self.index.with_name("draft-index"))
        shutil.copy2(self.index, copy.index)
        copy.stage(leave_out, copy.git.run("write-tree"))
        return copy.git.run("write-tree")

    def save_aside(self, ref: str, message: str) -> bool:
        """Add any changes to `ref`. True if there were some."""
        if not self.names("-m", "-o", "--exclude-standard"):
            return False
        parent = self.git.commit_of(ref) or self.repo.git.run("rev-parse", "HEAD")
        self.git.run("update-ref", ref, self.commit(self.draft(), message, parent))
        return True

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, markers included, and the paths in conflict. No file changes."""
        # Markers show the names given here, and git reads these as it does those of `describe`.
        names = (f"yours-0-g{ours}", f"target-0-g{theirs}")
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        result = self.git.attempt("merge-tree", *options, *names, timeout=_GIT_SECONDS)
        if result.returncode > 1 or not result.stdout:
            raise GitError(f"`git merge-tree` failed: {os.fsdecode(result.stderr).strip()}")
        tree, *conflicts = filter(None, os.fsdecode(result.stdout).split("\0"))
        return tree, conflicts

    def changed(self, old: str, new: str) -> list[str]:
        if old == new:
            return []
        return self.git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)

    def with_markers(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if _MARKER.search(self.files.read_if_there(name))]

    def nested_repositories(self, names: Iterable[str]) -> list[str]:
        folders = {str(folder) for name in names for folder in PurePosixPath(name).parents}
        return sorted(each for each in folders - {"."} if self.files.status(f"{each}/.git"))

    def _update_index(self, names: set[str], *options: str) -> None:
        if names:
            listing = os.fsencode("".join(f"{name}\0" for name in sorted(names)))
            self.git.raw(
                "update-index", *options, "-z", "--stdin", stdin=listing, timeout=_GIT_SECONDS
            )


def _storable(mode: int) -> bool:
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and bool(mode & stat.S_IRUSR))


def _excluding(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield "--exclude=/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name.rstrip("/"))
