"""Fetches from and pushes to an ordinary git remote. Every call blocks."""

from gitteam.errors import GitteamError
from gitteam.git.history import is_ancestor
from gitteam.git.refs import list_refs
from gitteam.git.remotes import remote_names, try_fetch_refs, try_push, try_push_lfs_files
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock


class RemoteError(GitteamError):
    """The remote cannot be reached, or it refused a push."""


class Remote:
    def __init__(self, paths: TeamPaths, name: str, timeout: float = 600) -> None:
        if name not in (names := remote_names(paths.repo.git)):
            raise GitteamError(
                f"This repository has no remote `{name}`.",
                f"Add it with `git remote add {name} URL`"
                + (f", or set `remote` to one of: {', '.join(names)}." if names else "."),
            )
        self.name = name
        self._git = paths.repo.git.with_timeout(timeout)
        self._local_prefix = f"refs/gitteam-remotes/{name}/"
        self._lock_file = paths.shared / "locks" / "fetch"

    def tip(self, branch: str) -> str | None:
        return self.fetch(f"heads/{branch}").get(f"heads/{branch}")

    def fetch(self, *prefixes: str) -> dict[str, str]:
        """Fetch the refs that start with a prefix such as `heads/main`. Return commits by name."""
        with file_lock(self._lock_file):
            if error := try_fetch_refs(self._git, self.name, prefixes, self._local_prefix):
                raise RemoteError(
                    f"Cannot fetch from {self.name}: {error}",
                    f"Check that `git fetch {self.name}` works without a prompt.",
                )
            refs = list_refs(self._git, self._local_prefix)
        found = {ref.removeprefix(self._local_prefix): commit for ref, commit in refs.items()}
        return {name: commit for name, commit in found.items() if name.startswith(prefixes)}

    def push(self, branch: str, old: str | None, new: str) -> bool:
        """Move a branch from `old` to its descendant `new`. Return False if it is not at `old`."""
        if old and not is_ancestor(self._git, old, new):
            raise ValueError(f"{new} does not build on {old}")
        # The push is conditional on `old`: a plain one would restore commits that someone removed.
        if not (error := try_push(self._git, self.name, branch, old, new)):
            return True
        now = self.tip(branch)
        if now and is_ancestor(self._git, new, now):
            return True  # The push worked, and only the remote's reply was lost.
        if now != old:
            return False
        raise RemoteError(f"{self.name} refused the push to {branch}: {error}")

    def push_lfs_files(self, commit: str) -> None:
        """Do the work of the pre-push hook of Git LFS, since gitteam runs no hook on the host."""
        if error := try_push_lfs_files(self._git, self.name, commit):
            raise RemoteError(f"Cannot upload the Git LFS files to {self.name}: {error}")
