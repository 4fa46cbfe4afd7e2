"""Fetching from and pushing to an ordinary git remote. Every call blocks."""

from gitteam.errors import GitteamError
from gitteam.git.history import is_ancestor
from gitteam.git.refs import list_refs
from gitteam.git.remotes import remote_names, try_fetch_refs, try_push, try_push_lfs_files
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock


class RemoteError(GitteamError):
    """The remote cannot be reached, or it refused a push."""


class Remote:
    def __init__(self, paths: TeamPaths, name: str, timeout: float = 600) -> None:
        _check_exists(paths.repo, name)
        self.name = name
        self._git = paths.repo.git.with_timeout(timeout)
        self._copies = f"refs/gitteam-remotes/{name}/"
        self._lock_file = paths.shared / "locks" / "fetch"

    def tip(self, branch: str) -> str | None:
        return self.fetch(f"heads/{branch}").get(f"heads/{branch}")

    def fetch(self, *prefixes: str) -> dict[str, str]:
        """The commits of the refs that start so, such as `heads/main`, by their names."""
        with file_lock(self._lock_file):
            if complaint := try_fetch_refs(self._git, self.name, prefixes, self._copies):
                raise RemoteError(
                    f"Cannot fetch from {self.name}: {complaint}",
                    f"Check that `git fetch {self.name}` works without a prompt.",
                )
            copies = list_refs(self._git, self._copies)
        found = {ref.removeprefix(self._copies): commit for ref, commit in copies.items()}
        return {name: commit for name, commit in found.items() if name.startswith(prefixes)}

    def advance(self, branch: str, old: str | None, new: str) -> bool:
        """Move a branch from `old` to its descendant `new`. False if it was not at `old`."""
        if old and not is_ancestor(self._git, old, new):
            raise ValueError(f"{new} does not build on {old}")
        # So this forces nothing. A plain push would also bring back what someone had rewound.
        if not (complaint := try_push(self._git, self.name, branch, old, new)):
            return True
        now = self.tip(branch)
        if now and is_ancestor(self._git, new, now):
            return True  # Only the answer was lost.
        if now != old:
            return False
        raise RemoteError(f"{self.name} refused the push to {branch}: {complaint}")

    def upload_large_files(self, commit: str) -> None:
        """What the pre-push hook of Git LFS would do; gitteam runs no hook on the host."""
        if complaint := try_push_lfs_files(self._git, self.name, commit):
            raise RemoteError(f"Cannot upload the Git LFS files to {self.name}: {complaint}")


def _check_exists(repo: Repo, name: str) -> None:
    names = remote_names(repo.git)
    if name not in names:
        raise GitteamError(
            f"This repository has no remote `{name}`.",
            f"Add it with `git remote add {name} URL`"
            + (f", or set `remote` to one of: {', '.join(names)}." if names else "."),
        )
