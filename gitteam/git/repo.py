"""The user's repository."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.git.command import Git

# Any other driver may run a file of the tree: `python -m strip` as surely as `./strip.sh`.
_SELF_CONTAINED_DRIVER = re.compile(
    r"""["']?(/\S*/)?(git[- ]lfs|git-crypt|cat|true)["']?( [-\w%]+)*"""
)


@dataclass(frozen=True)
class Repo:
    """The user's checkout, and the git directory that its worktrees share."""

    root: Path
    common_dir: Path

    @classmethod
    def discover(cls, start: Path | None = None) -> "Repo":
        start = start or Path.cwd()
        found = Git(start).attempt(
            "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"
        )
        if found.returncode != 0:
            complaint = os.fsdecode(found.stderr).strip()
            if "not a git repository" not in complaint:
                raise GitteamError(f"git cannot use {start} as a checkout: {complaint}")
            raise GitteamError(
                f"{start} is not a git repository.",
                "Run gitteam inside your project's checkout, or create one with `git init`.",
            )
        root, common_dir = os.fsdecode(found.stdout).splitlines()[-2:]
        return cls(Path(root), Path(common_dir))

    @cached_property
    def git(self) -> Git:
        """For objects and refs."""
        return Git(self.root)

    @cached_property
    def tree_git(self) -> Git:
        """For commands that read, write or merge files: no driver from the tree can run."""
        drivers = self.git.optional(
            "config",
            "-z",
            "--get-regexp",
            r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver)$",
        )
        settings = []
        for entry in filter(None, (drivers or "").split("\0")):
            key, _, command = entry.partition("\n")
            if _SELF_CONTAINED_DRIVER.fullmatch(command):
                continue
            if key.startswith("merge."):
                settings.append(f"{key}=git merge-file --marker-size=%L %A %O %B")
            else:
                settings += [f"{key}=", f"{key.rpartition('.')[0]}.required=false"]
        return self.git.with_settings(*settings)

    def current_branch(self) -> str | None:
        ref = self.git.optional("symbolic-ref", "-q", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branch_tip(self, branch: str) -> str | None:
        return self.git.commit_of(f"refs/heads/{branch}")

    def default_branch(self) -> str | None:
        """The local branch that the remote, the user's config or convention calls the main one."""
        remote_head = self.git.optional("symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        names = (
            remote_head.removeprefix("refs/remotes/origin/"),
            self.git.optional("config", "init.defaultBranch"),
            *("main", "master", "trunk", "develop"),
        )
        return next((name for name in names if name and self.branch_tip(name)), None)
