"""What one workspace may reach, and the environment of its commands."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gitteam.sandbox.base import Mount, Spec
from gitteam.workspace.base import Lease
from gitteam.workspace.environment.git_view import USER_CONFIG
from gitteam.workspace.environment.host import PYTHON_SITE, Host
from gitteam.workspace.files.slots import Slot

_HARMLESS = re.compile(r"LANG|LC_\w+|TZ|USER|LOGNAME|PYENV_VERSION|RUSTUP_TOOLCHAIN")
# These tools would otherwise try to install before they run a script.
_OFFLINE = {
    "UV_NO_SYNC": "1",
    "pnpm_config_verify_deps_before_run": "false",
    "npm_config_update_notifier": "false",
}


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
            "PYTHONPATH": str(PYTHON_SITE),
            "GITTEAM_CHECKOUT": str(self.host.paths.repo.root),
            "GITTEAM_WORKSPACE": str(self.root),
        }
