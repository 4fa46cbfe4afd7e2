"""Fetching from and pushing to an ordinary git remote. Every call blocks."""

import os
import re

from gitteam.errors import GitteamError
from gitteam.git.command import GitError
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock

# The user's remote-tracking branches stay as they are: their own --force-with-lease trusts them.
_FETCH = (
    *("fetch", "--quiet", "--prune", "--refmap=", "--no-tags", "--no-prune-tags", "--no-filter"),
    *("--no-write-fetch-head", "--no-recurse-submodules"),
)
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


class RemoteError(GitteamError):
    """The remote cannot be reached, or it refused a push."""


class Remote:
    def __init__(self, paths: TeamPaths, name: str, timeout: float = 600) -> None:
        _check_exists(paths.repo, name)
        self.name = name
        self._timeout = timeout
        self._git = paths.repo.git
        self._copies = f"refs/gitteam-remotes/{name}/"
        self._lock_file = paths.shared / "locks" / "fetch"

    def tip(self, branch: str) -> str | None:
        return self.fetch(f"heads/{branch}").get(f"heads/{branch}")

    def fetch(self, *prefixes: str) -> dict[str, str]:
        """The commits of the refs that start so, such as `heads/main`, by their names."""
        # A pattern, since git fails on a plain name that the remote lacks.
        refspecs = [f"+refs/{prefix}*:{self._copies}{prefix}*" for prefix in prefixes]
        with file_lock(self._lock_file):
            if complaint := self._transfer(*_FETCH, "--", self.name, *refspecs):
                raise RemoteError(
                    f"Cannot fetch from {self.name}: {complaint}",
                    f"Check that `git fetch {self.name}` works without a prompt.",
                )
            rows = self._git.run("for-each-ref", "--format=%(refname) %(objectname)", self._copies)
        found = dict(row.removeprefix(self._copies).split() for row in rows.splitlines())
        return {name: commit for name, commit in found.items() if name.startswith(prefixes)}

    def advance(self, branch: str, old: str | None, new: str) -> bool:
        """Move a branch from `old` to its descendant `new`. False if it was not at `old`."""
        if old and not self._git.is_ancestor(old, new):
            raise ValueError(f"{new} does not build on {old}")
        # So this forces nothing. A plain push would also bring back what someone had rewound.
        only_from_old = f"--force-with-lease=refs/heads/{branch}:{old or ''}"
        refspec = f"{new}:refs/heads/{branch}"
        if not (complaint := self._transfer(*_PUSH, only_from_old, "--", self.name, refspec)):
            return True
        now = self.tip(branch)
        if now and self._git.is_ancestor(new, now):
            return True  # Only the answer was lost.
        if now != old:
            return False
        raise RemoteError(f"{self.name} refused the push to {branch}: {complaint}")

    def upload_large_files(self, commit: str) -> None:
        """What the pre-push hook of Git LFS would do; gitteam runs no hook on the host."""
        if complaint := self._transfer("lfs", "push", self.name, commit):
            raise RemoteError(f"Cannot upload the Git LFS files to {self.name}: {complaint}")

    def _transfer(self, *args: str) -> str:
        """What went wrong, if anything."""
        try:
            result = self._git.attempt(*args, timeout=self._timeout)
        except GitError as error:
            return error.problem
        if result.returncode == 0:
            return ""
        verdicts = re.findall(r"^!\t\S+\t(.*)", os.fsdecode(result.stdout), re.MULTILINE)
        lines = [line.strip() for line in os.fsdecode(result.stderr).splitlines()]
        said = [line for line in lines if line and not line.startswith(("hint:", "error: failed"))]
        return _CREDENTIALS.sub("", "\n".join(verdicts + said[-20:])) or "git gave no reason"


def _check_exists(repo: Repo, name: str) -> None:
    names = repo.git.run("remote").split()
    if name not in names:
        raise GitteamError(
            f"This repository has no remote `{name}`.",
            f"Add it with `git remote add {name} URL`"
            + (f", or set `remote` to one of: {', '.join(names)}." if names else "."),
        )
