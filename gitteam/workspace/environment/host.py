"""Looks up, once for a pool, the facts about this machine that all its workspaces need."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.index import tracked_files
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths, data_home
from gitteam.sandbox.base import SandboxKind
from gitteam.sandbox.caps.limits import find_caps
from gitteam.secrets import Secrets
from gitteam.secrets.vendors import SIGN_IN_FILES, users_file
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.approvals.policy import granted_hosts
from gitteam.workspace.environment.dependencies import Dependencies
from gitteam.workspace.environment.git_settings import GitSettings
from gitteam.workspace.environment.http_mocks import mocks_plain_http
from gitteam.workspace.environment.registries import Registries
from gitteam.workspace.environment.toolchains import CREDENTIAL_PATHS, Toolchains, find_toolchains
from gitteam.workspace.files.commit_hooks import find_hooks
from gitteam.workspace.files.object_store import ObjectStore

PYTHON_SITE = Path(__file__).with_name("python_site")


class Host:
    def __init__(
        self,
        paths: TeamPaths,
        config: Config,
        secrets: Secrets,
        kind: SandboxKind,
        mount_path: Path | None,
        approvals: Approvals | None = None,
    ) -> None:
        """Check the config's grants and inspect the machine. This blocks."""
        _check_grants(paths.repo, config)
        self.repo, self.config, self.secrets, self.kind = paths.repo, config, secrets, kind
        self.approvals = approvals or Approvals.of(paths, config)
        self.filters_hosts = not config.network and kind.name != "none"
        self.mocks_plain_http = self.filters_hosts and mocks_plain_http(self.repo)
        self.caps = kind.caps or find_caps(config)
        self.checkout = self.repo.root
        self.mount_path = mount_path or self.checkout
        self.dependencies = Dependencies(paths, config, can_lend=kind.uses_host_tools)
        venvs = self.dependencies.lendable.values()
        self.registries = Registries(
            [*config.setup_env, *map(str, self.existing(config.setup_read))]
        )
        self.toolchains = Toolchains()
        if kind.uses_host_tools:
            self.toolchains = find_toolchains(venvs, self.registries.paths)
        self.commit_hooks = find_hooks(self.repo)
        self.target = config.target or self.repo.current_branch()
        # Commands that can reach the same server on the host run one at a time.
        needs_lock = config.host_ports and not config.share_ports
        self.ports_lock = paths.shared / "ports.lock" if needs_lock else None
        self._paths = paths
        self._private = (self.checkout, self.repo.common_dir, data_home())

    @cached_property
    def object_store(self) -> ObjectStore:
        """Finding its folder writes to the git directory, which `gitteam review` must not do."""
        return ObjectStore(self.repo, self._paths.object_store)

    @cached_property
    def git_settings(self) -> GitSettings:
        return GitSettings(self.repo)

    @cached_property
    def tools(self) -> tuple[Path, ...]:
        folders = self.toolchains.folders
        named = [path for path in self.registries.paths if not _is_under(path, folders)]
        site = [] if self.kind.can_mount else [PYTHON_SITE]
        public = (path for path in (*folders, *named) if not _is_under(path, self._private))
        return (*dict.fromkeys(public), *site)

    @cached_property
    def _sensitive_paths(self) -> set[Path]:
        paths = (*self._private, Path.home(), *(Path.home() / each for each in CREDENTIAL_PATHS))
        paths += tuple(users_file(name).parent for name in SIGN_IN_FILES)
        paths += tuple(job_folders())
        return {path.resolve() for path in paths if os.path.exists(path)}

    @cached_property
    def _resolved_tools(self) -> set[Path]:
        return {path.resolve() for path in self.tools}

    def paths_to_hide(self, granted: list[Path]) -> tuple[Path, ...]:
        """List the sensitive paths that a tool folder or a granted folder would reveal."""
        visible = self._resolved_tools.union(granted)
        real_grants = [path.resolve() for path in granted]
        private = (path for path in self.toolchains.private if not _is_under(path, real_grants))
        sensitive = self._sensitive_paths.union(filter(os.path.exists, private)) - set(granted)

        def would_be_visible(path: Path) -> bool:
            parents = (each for each in path.parents if each in visible or each in sensitive)
            nearest = next(parents, None)
            return path in visible or (nearest in visible and nearest not in sensitive)

        return tuple(sorted(filter(would_be_visible, sensitive)))

    def is_sensitive(self, real_path: Path) -> bool:
        return real_path in self._sensitive_paths

    def existing(self, grants: Iterable[str | Path]) -> list[Path]:
        """Return the absolute paths of those grants that exist, except the checkout itself."""
        paths = (absolute_path(self.checkout, name) for name in grants)
        return [path for path in paths if os.path.exists(path) and path != self.checkout]


def job_folders() -> list[Path]:
    """In a job of GitHub Actions, list the folders where actions/checkout keeps the token."""
    folders = map(os.environ.get, ("GITHUB_WORKSPACE", "RUNNER_TEMP"))
    return [Path(folder).resolve() for folder in folders if folder]


def absolute_path(root: Path, name: str | Path) -> Path:
    return Path(os.path.normpath(root / os.path.expanduser(name)))


def _check_grants(repo: Repo, config: Config) -> None:
    granted_hosts(config)
    for port in config.host_ports:
        if not (1024 <= port < 65536 or config.network):
            raise GitteamError(
                f"`ports` cannot grant {port}.",
                "Use ports from 1024 to 65535, or set `network = true`.",
            )
    for name in config.read:
        path = absolute_path(repo.root, name)
        if repo.root in path.parents and tracked_files(repo.git, [str(path)]):
            raise GitteamError(
                f"`read` cannot grant {name}, which holds tracked files.",
                "Name only what is untracked in it, or use `copy`.",
            )
    for pattern in config.copy:
        if not Path(pattern.strip("/")).parts or ".." in Path(pattern).parts:
            raise GitteamError(
                f"`copy` cannot hold `{pattern}`.",
                "Name files inside the checkout. For a folder outside it, use `read`.",
            )


def _is_under(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))
