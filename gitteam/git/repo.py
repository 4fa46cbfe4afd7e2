"""The user's repository."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.git.command import Git
from gitteam.git.config import hooks_paths, matching_settings
from gitteam.git.drivers import COMMIT_VARIABLE, Driver, find_drivers, safe_environment
from gitteam.git.object_reader import known_id
from gitteam.git.process import attempt, optional, run
from gitteam.git.refs import commit_of

_FILE_SETTINGS = r"^(filter|merge)\.|^core\.(autocrlf|eol|safecrlf|(attributes|excludes)file)$"


@dataclass(frozen=True)
class Repo:
    """The user's checkout, and the git directory that its worktrees share."""

    root: Path
    common_dir: Path

    @classmethod
    def discover(cls, start: Path | None = None) -> "Repo":
        start = start or Path.cwd()
        options = ("--path-format=absolute", "--show-toplevel", "--git-common-dir")
        found = attempt(Git(start), "rev-parse", *options)
        if found.returncode != 0:
            stderr = os.fsdecode(found.stderr).strip()
            if "not a git repository" not in stderr:
                raise GitteamError(f"git cannot use {start} as a checkout: {stderr}")
            raise GitteamError(
                f"{start} is not a git repository.",
                "Run gitteam inside your project's checkout, or create one with `git init`.",
            )
        root, common_dir = os.fsdecode(found.stdout).splitlines()[-2:]
        return cls(Path(root), Path(common_dir))

    @cached_property
    def git(self) -> Git:
        """Use this for commands that touch only objects and refs."""
        return Git(self.root, common_dir=self.common_dir)

    @cached_property
    def tree_git(self) -> Git:
        """Use this to read, write or merge files: it runs filters and merge drivers safely."""
        return self.git.with_env(**safe_environment(self.drivers, self.root, self.common_dir))

    def tree_git_for(self, commit: str) -> Git:
        """Like `tree_git`, but a driver's script is taken from `commit` and not from HEAD."""
        return self.tree_git.with_env(**{COMMIT_VARIABLE: commit})

    @cached_property
    def settings(self) -> dict[str, str]:
        """These are the user's settings that affect how files are stored and merged."""
        return matching_settings(self.git, _FILE_SETTINGS)

    @cached_property
    def drivers(self) -> list[Driver]:
        return list(find_drivers(self.settings, self.root))

    @cached_property
    def attributes_file(self) -> Path:
        return self._users_file("core.attributesfile", "attributes")

    @cached_property
    def excludes_file(self) -> Path:
        return self._users_file("core.excludesfile", "ignore")

    def hooks_folder(self) -> Path:
        """Return the folder in which the user's own git looks for hooks."""
        configured = hooks_paths(self.git)
        return self.root / configured[-1] if configured else self.common_dir / "hooks"

    def head(self) -> str:
        if commit := commit_of(self.git, "HEAD"):
            return commit
        raise GitteamError("The repository has no commit yet.", "Make the first commit.")

    def current_branch(self) -> str | None:
        ref = optional(self.git, "symbolic-ref", "-q", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def branch_tip(self, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        # Only `commit_of` tells a missing branch from a fault of the machine.
        return known_id(self.git, ref + "^{commit}") or commit_of(self.git, ref)

    def default_branch(self) -> str | None:
        """Return the local branch that the remote, the config or convention makes the main one."""
        remote_head = optional(self.git, "symbolic-ref", "-q", "refs/remotes/origin/HEAD") or ""
        names = (
            remote_head.removeprefix("refs/remotes/origin/"),
            optional(self.git, "config", "init.defaultBranch"),
            *("main", "master", "trunk", "develop"),
        )
        return next((name for name in names if name and self.branch_tip(name)), None)

    def _users_file(self, key: str, default_name: str) -> Path:
        config_home = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")
        path = self.settings.get(key, config_home / "git" / default_name)
        return self.root / os.path.expanduser(path)


def init_repository(git: Git, object_format: str) -> None:
    """Create a repository with none of the user's template files, such as hooks."""
    run(git, "init", "-q", "--template=", f"--object-format={object_format}")
