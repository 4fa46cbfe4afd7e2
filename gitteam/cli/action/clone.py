"""The clone in which a job's team works. Nothing in it, or granted to agents, holds the token."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitteam.config import load_config
from gitteam.errors import GitteamError
from gitteam.git import remotes
from gitteam.git.command import Git
from gitteam.git.refs import commit_of, move_ref
from gitteam.git.repo import Repo
from gitteam.github import runner
from gitteam.workspace.environment.host import absolute_path, job_folders

_TRANSFER_SECONDS = 1800
_IDENTITY = (
    "user.name=github-actions[bot]",
    "user.email=41898282+github-actions[bot]@users.noreply.github.com",
)
# These let a program read the job's caches, or ask for a token in the repository's name.
_RUNNER_TOKENS = ("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")


@dataclass(frozen=True)
class JobClone:
    repo: Repo
    git_with_token: Git

    @classmethod
    def make(cls, base: str, token: str) -> "JobClone":
        """Clone with `base` checked out, so that the config, roles and hooks are the base's.

        The job's own checkout would not do: it may hold other code, and the token.
        """
        root = Path(tempfile.mkdtemp(prefix="gitteam-", dir=os.environ["RUNNER_TEMP"]), "clone")
        root.mkdir()
        git = runner.with_token(Git(root), token).with_timeout(_TRANSFER_SECONDS)
        remotes.clone(git, f"{runner.repository_url()}.git", base, _IDENTITY)
        # A config could grant such a variable, and an MCP server's settings could name it.
        for name, value in list(os.environ.items()):
            if token in value or name in _RUNNER_TOKENS:
                del os.environ[name]
        return cls(Repo.discover(root), git)

    def copy_branch(self, branch: str, name: str) -> str:
        """Make a local branch at the tip of GitHub's `branch`, and return that commit."""
        if not (tip := commit_of(self.repo.git, f"refs/remotes/origin/{branch}")):
            raise GitteamError(f"The branch {branch} no longer exists.", "Restore it first.")
        move_ref(self.repo.git, f"refs/heads/{name}", None, tip, "gitteam: work on a branch")
        return tip

    def settings(self) -> dict[str, Any]:
        """Return the inputs, and what a job must set whatever the config says."""
        root = self.repo.root
        config = load_config(root)
        settings = runner.input_settings() | {"land": "local", "cluster": ""}
        # Ubuntu 24.04 blocks bubblewrap, and `auto` then takes `kernel`.
        settings["sandbox"] = config.sandbox if config.sandbox in ("docker", "kernel") else "auto"
        for key in ("read", "setup_read"):
            settings[key] = [name for name in getattr(config, key) if not self._shows_token(name)]
        return settings

    def push(self, branch: str, old: str | None, new: str) -> None:
        """Move GitHub's branch to `new`, only if it is still at `old`."""
        git, error = self.git_with_token, ""
        if any((self.repo.common_dir / "lfs" / "objects").glob("*")):
            error = remotes.try_push_lfs_files(git, "origin", new)
        if error := error or remotes.try_push(git, "origin", branch, old, new):
            raise GitteamError(
                f"GitHub refused the push to {branch}: {error}",
                "The job needs `contents: write`. Its own token cannot change a workflow.",
            )

    def _shows_token(self, grant: str) -> bool:
        """Tell whether a granted path overlaps the folders where actions/checkout keeps it."""
        path = absolute_path(self.repo.root, grant).resolve()
        return any(path.is_relative_to(each) or each.is_relative_to(path) for each in job_folders())
