"""What the workspaces of one pool share. It is found once."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.index import tracked_files
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths, data_home
from gitteam.sandbox.base import SandboxKind
from gitteam.secrets import Secrets
from gitteam.workspace.environment.dependencies import Dependencies
from gitteam.workspace.environment.git_view import object_folders
from gitteam.workspace.environment.registries import Registries, find_registries
from gitteam.workspace.environment.toolchains import Toolchains, credential_files, find_toolchains
from gitteam.workspace.files.commit_hooks import find_hooks

PYTHON_SITE = Path(__file__).with_name("python_site")


@dataclass(frozen=True)
class Host:
    paths: TeamPaths
    config: Config
    secrets: Secrets
    kind: SandboxKind
    seen_at: Path
    dependencies: Dependencies
    toolchains: Toolchains
    registries: Registries
    commit_hooks: Path | None
    target: str | None

    @classmethod
    def find(
        cls,
        paths: TeamPaths,
        config: Config,
        secrets: Secrets,
        kind: SandboxKind,
        seen_at: Path | None,
    ) -> "Host":
        _check_grants(paths.repo, config)
        dependencies = Dependencies.find(paths, config, lends=kind.lends)
        venvs = dependencies.lendable.values()
        return cls(
            paths=paths,
            config=config,
            secrets=secrets,
            kind=kind,
            seen_at=seen_at or paths.repo.root,
            dependencies=dependencies,
            toolchains=find_toolchains(venvs) if kind.uses_host_tools else Toolchains(),
            registries=find_registries(),
            commit_hooks=find_hooks(paths.repo),
            target=config.target or paths.repo.current_branch(),
        )

    @cached_property
    def objects(self) -> list[Path]:
        return object_folders(self.paths.repo)

    @cached_property
    def ports_lock(self) -> Path | None:
        """Commands that can reach one server of the host's take turns."""
        take_turns = self.config.host_ports and not self.config.share_ports
        return self.paths.shared / "ports.lock" if take_turns else None

    @cached_property
    def tools(self) -> tuple[Path, ...]:
        folders = self.toolchains.folders
        named = [path for path in self.registries.paths if not _is_under(path, folders)]
        site = [] if self.kind.mounts else [PYTHON_SITE]
        outside = (path for path in (*folders, *named) if not _is_under(path, self._private))
        return (*dict.fromkeys(outside), *site)

    @cached_property
    def _private(self) -> tuple[Path, ...]:
        return (self.paths.repo.root, self.paths.repo.common_dir, data_home())

    @cached_property
    def _out_of_sight(self) -> set[Path]:
        paths = (*self._private, Path.home(), *credential_files())
        return {path.resolve() for path in paths if os.path.exists(path)}

    @cached_property
    def _real_tools(self) -> set[Path]:
        return {path.resolve() for path in self.tools}

    def hidden(self, granted: list[Path]) -> tuple[Path, ...]:
        """What must stay out of sight although the nearest folder around it is shown."""
        shown = self._real_tools.union(granted)
        unshown = self._out_of_sight - set(granted)

        def would_show(path: Path) -> bool:
            around = (each for each in path.parents if each in shown or each in unshown)
            return path in shown or next(around, None) in shown - unshown

        return tuple(sorted(filter(would_show, unshown)))

    def granted(self, names: Iterable[str | Path]) -> list[Path]:
        root = self.paths.repo.root
        paths = (Path(os.path.normpath(root / os.path.expanduser(name))) for name in names)
        return [path for path in paths if os.path.exists(path) and path != root]


def _check_grants(repo: Repo, config: Config) -> None:
    for port in config.host_ports:
        if not (1024 <= port < 65536 or config.network):
            raise GitteamError(
                f"`ports` cannot grant {port}.",
                "Use ports from 1024 to 65535, or set `network = true`.",
            )
    for name in config.read:
        path = Path(os.path.normpath(repo.root / os.path.expanduser(name)))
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
