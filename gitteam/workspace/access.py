"""What one workspace may reach, and the environment of its commands."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git import Repo
from gitteam.paths import TeamPaths, data_home
from gitteam.secrets import Secrets
from gitteam.workspace.base import Lease
from gitteam.workspace.commit_hooks import find_hooks
from gitteam.workspace.dependencies import Dependencies
from gitteam.workspace.git_view import USER_CONFIG, object_folders
from gitteam.workspace.registries import Registries, find_registries
from gitteam.workspace.sandbox.base import Mount, SandboxKind, Spec
from gitteam.workspace.slots import Slot
from gitteam.workspace.toolchains import Toolchains, credential_files, find_toolchains

_PYTHON_SITE = Path(__file__).with_name("python_site")
_HARMLESS = re.compile(r"LANG|LC_\w+|TZ|USER|LOGNAME|PYENV_VERSION|RUSTUP_TOOLCHAIN")
# These tools would otherwise try to install before they run a script.
_OFFLINE = {
    "UV_NO_SYNC": "1",
    "pnpm_config_verify_deps_before_run": "false",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class Host:
    """What the workspaces of one pool share. It is found once."""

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
        site = [] if self.kind.mounts else [_PYTHON_SITE]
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


@dataclass(frozen=True)
class Access:
    host: Host
    slot: Slot
    lease: Lease

    @cached_property
    def root(self) -> Path:
        return self._seen(self.slot.tree, self.host.seen_at)

    @cached_property
    def git_view(self) -> Path:
        return self._seen(self.slot.git_view, "/gitteam/git")

    @cached_property
    def objects(self) -> dict[Path, Path]:
        folders = enumerate(self.host.objects)
        return {folder: self._seen(folder, f"/gitteam/objects/{n}") for n, folder in folders}

    @cached_property
    def home(self) -> Path:
        return self._seen(self.slot.home, "/gitteam/home")

    @cached_property
    def granted_in_checkout(self) -> dict[str, Path]:
        checkout = self.host.paths.repo.root
        inside = (p for p in self.host.granted(self.host.config.read) if checkout in p.parents)
        return {str(path.relative_to(checkout)): path for path in inside}

    def home_links(self, *, setup: bool = False) -> dict[str, Path]:
        """Granted files of the user's home, which tools look for in the private one."""
        config, home = self.host.config, Path.home()
        paths = self.host.granted(config.setup_read if setup else config.read)
        paths += [] if setup else self._sign_in_files
        inside = (
            p for p in paths if home in p.parents and p not in self.granted_in_checkout.values()
        )
        return {str(path.relative_to(home)): path for path in inside}

    def spec(self, lent: Mapping[str, Path], *, setup: bool = False) -> Spec:
        host, config, grants = self.host, self.host.config, self.lease.grants
        read = host.granted((*config.read, *(config.setup_read if setup else grants.read)))
        write = [] if setup else [*host.granted(grants.write), *self._sign_in_files]
        read_only = self.lease.read_only and not setup
        mounts = (
            *(Mount(path, path) for path in read),
            *(Mount(path, path, "write") for path in write),
            Mount(self.slot.tree, self.root, "read" if read_only else "write"),
            Mount(self.slot.home, self.home, "write"),
            Mount(self.slot.git_view, self.git_view),
            *self._object_mounts(),
            *(Mount(folder, self.root / name, "lend") for name, folder in lent.items()),
        )
        return Spec(
            cwd=self.root,
            mounts=mounts,
            host_tools=host.tools,
            hidden=host.hidden([*read, *write]),
            network=setup or self._has_network,
            ports=config.host_ports,
        )

    def environment(self, *, setup: bool = False) -> dict[str, str]:
        host, config = self.host, self.host.config
        granted = (*config.env, *(config.setup_env if setup else ()))
        named_ports = config.ports.items() if isinstance(config.ports, dict) else ()
        return {
            **(dict(self._for_host_tools()) if host.kind.uses_host_tools else {}),
            **({} if host.kind.mounts else self._import_redirect()),
            **host.registries.env,
            **(host.registries.proxies if setup or self._has_network else _OFFLINE),
            **({"CI": "true"} if setup or self.lease.purpose == "ci" else {}),
            **{
                re.sub(r"\W", "_", f"GITTEAM_PORT_{name.upper()}"): str(port)
                for name, port in named_ports
            },
            "GITTEAM_SLOT": str(self.slot.number),
            "HOME": str(self.home),
            "TERM": "dumb",
            "GIT_CONFIG_SYSTEM": str(self.git_view / USER_CONFIG),
            "GIT_TERMINAL_PROMPT": "0",
            **{name: os.environ[name] for name in granted if name in os.environ},
            **({} if setup else self.lease.grants.env),
        }

    @property
    def _sign_in_files(self) -> list[Path]:
        return self.host.granted(Path.home() / name for name in self.lease.grants.home_files)

    @property
    def _has_network(self) -> bool:
        return self.host.config.network or self.lease.grants.network

    def _seen(self, real: Path, mounted: Path | str) -> Path:
        return Path(mounted) if self.host.kind.mounts else real

    def _object_mounts(self) -> Iterator[Mount]:
        for folder, place in self.objects.items():
            yield Mount(folder, place)
            if place != folder and (folder / "info/alternates").exists():
                # It names folders by their paths on the host. An empty folder covers it.
                yield Mount(self.slot.git_view / "refs", place / "info")

    def _for_host_tools(self) -> Iterator[tuple[str, str]]:
        yield from ((name, os.environ[name]) for name in filter(_HARMLESS.fullmatch, os.environ))
        yield from self.host.toolchains.env
        checkout = self.host.paths.repo.root
        path = [self.root / ".venv/bin", self.root / "node_modules/.bin"]
        for entry in self.host.toolchains.path:
            inside = entry.is_relative_to(checkout)
            path.append(self.root / entry.relative_to(checkout) if inside else entry)
        yield "PATH", os.pathsep.join(map(str, dict.fromkeys(path)))

    def _import_redirect(self) -> dict[str, str]:
        return {
            "PYTHONPATH": str(_PYTHON_SITE),
            "GITTEAM_CHECKOUT": str(self.host.paths.repo.root),
            "GITTEAM_WORKSPACE": str(self.root),
        }


def _check_grants(repo: Repo, config: Config) -> None:
    for port in config.host_ports:
        if not (1024 <= port < 65536 or config.network):
            raise GitteamError(
                f"`ports` cannot grant {port}.",
                "Use ports from 1024 to 65535, or set `network = true`.",
            )
    for name in config.read:
        path = Path(os.path.normpath(repo.root / os.path.expanduser(name)))
        if repo.root in path.parents and repo.git.run("ls-files", "--", f":(literal){path}"):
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
