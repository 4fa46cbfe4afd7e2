"""Works out the mounts, network access and environment variables of one workspace."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gitteam.sandbox.base import Mount, Spec
from gitteam.workspace.approvals.policy import SandboxHosts
from gitteam.workspace.base import Lease
from gitteam.workspace.environment.host import PYTHON_SITE, Host
from gitteam.workspace.files.slots import Slot

SYSTEM_GIT_CONFIG = ".gitconfig-system"
SAFE_VARIABLE = re.compile(r"LANG|LC_\w+|TZ|USER|LOGNAME|PYENV_VERSION|RUSTUP_TOOLCHAIN")
# These tools would otherwise try to install before they run a script.
_OFFLINE_ENV = {
    "UV_NO_SYNC": "1",
    "pnpm_config_verify_deps_before_run": "false",
    "npm_config_update_notifier": "false",
}


class Access:
    """`root`, `home` and `objects` are the paths at which commands see the slot's folders."""

    def __init__(self, host: Host, slot: Slot, lease: Lease) -> None:
        self._host, self._slot, self._lease = host, slot, lease
        self.hosts = SandboxHosts(
            host.approvals, (*host.config.hosts, *lease.grants.hosts), setup=False
        )
        self.home_files = lease.grants.home_files
        self.root = self._path_in_sandbox(slot.tree, host.mount_path)
        self.home = self._path_in_sandbox(slot.home, "/gitteam/home")
        self.objects = self._path_in_sandbox(slot.objects, "/gitteam/objects")

    @cached_property
    def granted_in_checkout(self) -> dict[str, Path]:
        return _by_name_under(self._host.checkout, self._host.existing(self._host.config.read))

    def home_links(self, *, setup: bool = False) -> dict[str, Path]:
        """Return the granted files of the user's home, which tools look for in the private one."""
        host, config = self._host, self._host.config
        paths = host.existing(config.setup_read if setup else config.read)
        in_checkout = self.granted_in_checkout.values()
        return _by_name_under(Path.home(), [path for path in paths if path not in in_checkout])

    def spec(self, overlays: Mapping[str, Path]) -> Spec:
        grants = self._lease.grants
        write = self._host.existing(grants.write)
        spec = self._spec(grants.read, write, overlays, read_only=self._lease.read_only)
        return replace(spec, network=self._host.config.network, hosts=self.hosts)

    def setup_spec(self, hosts: SandboxHosts, *, credentials: bool) -> Spec:
        config = self._host.config
        spec = self._spec(config.setup_read if credentials else (), [], {}, read_only=False)
        upstream = self._host.registries.setup_upstream
        return replace(spec, network=config.network, hosts=hosts, upstream=upstream)

    def _spec(
        self,
        also_read: Iterable[str | Path],
        write: list[Path],
        overlays: Mapping[str, Path],
        *,
        read_only: bool,
    ) -> Spec:
        host, config = self._host, self._host.config
        read = host.existing((*config.read, *also_read))
        mounts = [
            *(Mount(path, path) for path in read),
            *(Mount(path, path, "write") for path in write),
            Mount(self._slot.tree, self.root, "read" if read_only else "write"),
            Mount(self._slot.home, self.home, "write"),
            Mount(self._slot.objects, self.objects),
        ]
        mounts += [Mount(folder, self.root / name, "overlay") for name, folder in overlays.items()]
        return Spec(
            cwd=self.root,
            mounts=tuple(mounts),
            host_tools=host.tools,
            hidden=host.paths_to_hide(read + write),
            ports=config.host_ports,
            upstream=host.registries.upstream,
        )

    def environment(
        self,
        extra: Mapping[str, str] | None = None,
        *,
        setup: bool = False,
        credentials: bool = False,
    ) -> dict[str, str]:
        host, config = self._host, self._host.config
        env = self._host_tool_variables() if host.kind.uses_host_tools else {}
        if not host.kind.can_mount:
            env["PYTHONPATH"] = str(PYTHON_SITE)
            env["GITTEAM_CHECKOUT"] = str(host.checkout)
            env["GITTEAM_WORKSPACE"] = str(self.root)
            if setup:  # As root, Yarn 1 would keep its cache in /usr/local/share.
                env["XDG_CACHE_HOME"] = str(self.home / ".cache")
        env |= host.registries.env
        if config.network or (setup and not host.filters_hosts):
            env |= host.registries.proxies
        elif not setup:
            env |= _OFFLINE_ENV
            if host.mocks_plain_http and not self.hosts.grants_anything:
                env |= {"http_proxy": "", "HTTP_PROXY": ""}
        if setup or self._lease.tests_commit:
            env["CI"] = "true"
        if isinstance(config.ports, dict):
            for name, port in config.ports.items():
                env[re.sub(r"\W", "_", f"GITTEAM_PORT_{name.upper()}")] = str(port)
        env["GITTEAM_SLOT"] = str(self._slot.number)
        env["HOME"] = str(self.home)
        env["TMPDIR"] = "/tmp"  # A sandbox that has no /tmp of its own names another folder.
        env["GIT_CONFIG_SYSTEM"] = str(self.home / SYSTEM_GIT_CONFIG)
        env["GIT_TERMINAL_PROMPT"] = "0"
        granted = (*config.env, *config.setup_env) if credentials else config.env
        env |= {name: os.environ[name] for name in granted if name in os.environ}
        if setup and host.filters_hosts:
            env |= host.registries.login_variables(self.home)
        return {**env, **(extra or {})}

    def _path_in_sandbox(self, on_host: Path, when_mounted: Path | str) -> Path:
        return Path(when_mounted) if self._host.kind.can_mount else on_host

    def _host_tool_variables(self) -> dict[str, str]:
        checkout, toolchains = self._host.checkout, self._host.toolchains
        env = {name: value for name, value in os.environ.items() if SAFE_VARIABLE.fullmatch(name)}
        path = [self.root / ".venv/bin", self.root / "node_modules/.bin"]
        for entry in toolchains.path:
            in_checkout = entry.is_relative_to(checkout)
            path.append(self.root / entry.relative_to(checkout) if in_checkout else entry)
        path.append(self.home / ".local/bin")  # Set-up installs missing tools here.
        return env | dict(toolchains.env) | {"PATH": os.pathsep.join(map(str, dict.fromkeys(path)))}


def _by_name_under(folder: Path, paths: list[Path]) -> dict[str, Path]:
    return {str(path.relative_to(folder)): path for path in paths if folder in path.parents}
