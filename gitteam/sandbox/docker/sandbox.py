"""Implements the sandbox protocols with a Docker container."""

import asyncio
import hashlib
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from docker.types import Mount

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths, data_home
from gitteam.sandbox.base import Child, Sandbox, Spec, Stdio
from gitteam.sandbox.caps.limits import Caps
from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container, Engine, translate_errors
from gitteam.sandbox.docker.execution import Execution
from gitteam.sandbox.docker.image.choice import find_image
from gitteam.sandbox.docker.listeners import listen_inside
from gitteam.sandbox.docker.relay import Relay, connect_inside
from gitteam.sandbox.docker.usage import ContainerUsage
from gitteam.sandbox.hosts.policy import HostPolicy
from gitteam.sandbox.network.gateway import Gateway
from gitteam.storage import write_atomically
from gitteam.waiting import in_thread, run_to_completion

# Official images point these at system folders. They are unset so that set-up downloads to $HOME.
_CACHE_VARIABLES = ("CARGO_HOME", "GOPATH", "GEM_HOME", "BUNDLE_APP_CONFIG")
_PROBE = "command -v bash || command -v sh; cat /dev/null && { cat /etc/passwd 2>&- || :; }"


@dataclass
class Docker:
    engine: Engine
    image: str
    shell: str
    passwd: Path
    unset: tuple[str, ...]
    name = "docker"
    can_mount = True
    can_overlay = False
    uses_host_tools = False
    not_enforced = ()

    @classmethod
    def find(
        cls, paths: TeamPaths, config: Config, manifests: Sequence[str], commit: str = ""
    ) -> Self:
        engine = Engine.connect(config)
        with translate_errors("The Docker engine refused"):
            engine.remove_abandoned()
            image = find_image(engine, paths.repo, config, manifests, commit)
        with translate_errors(
            f"No container starts from {config.image or 'the Dockerfile'}",
            "The image needs `sh` and `cat`, and the engine must accept the limits.",
        ):
            shell, *users = Container(engine, image).run_once(_PROBE).splitlines()
        unset = () if config.setup == "" else _CACHE_VARIABLES
        return cls(engine, image, shell, _write_passwd(engine, users, shell), unset)

    @property
    def caps(self) -> Caps:
        return self.engine.caps

    async def start(self, spec: Spec) -> Sandbox:
        mounts = [Mount("/etc/passwd", str(self.passwd), "bind", read_only=True), *_mounts(spec)]
        network = "default" if spec.network else "none"
        container = Container(self.engine, self.image, mounts, network, self.unset)
        gateway = Gateway(spec.ports, None if spec.network else spec.hosts, spec.upstream)
        sandbox = DockerSandbox(container, spec.cwd, self.shell, gateway)
        try:
            await run_to_completion(sandbox.start())
            has_grants = spec.ports or (spec.hosts and spec.hosts.grants_anything)
            if not await run_to_completion(sandbox.listen()) and has_grants:
                raise GitteamError(
                    "This container cannot be given `ports` or hosts, as nothing in it can listen.",
                    "Add Perl or BusyBox to the image. With network = true, leave out `ports` and "
                    "use host.docker.internal.",
                )
        except BaseException:
            await sandbox.stop()
            raise
        return sandbox


class DockerSandbox:
    def __init__(self, container: Container, cwd: Path, shell: str, gateway: Gateway) -> None:
        self.shell = shell
        self._container = container
        self._cwd = cwd
        self._gateway = gateway
        gateway.lead_back_with(partial(connect_inside, container))
        self._pause_lock = asyncio.Lock()
        """Commands wait for this, because the engine cannot run them in a paused container."""

    async def start(self) -> None:
        with translate_errors("The container did not start"):
            await asyncio.to_thread(self._container.start)

    async def listen(self) -> bool:
        """Open the gateway's ports in the container. Return False if there is no way to."""
        ports = self._gateway.ports_inside
        if not ports:
            return True
        if listeners := await asyncio.to_thread(listen_inside, self._container, ports):
            for listener in listeners:
                self._gateway.serve(listener)
            return True
        if self._container.network != "none":
            return False  # BusyBox would also serve the other containers on that network.
        with translate_errors("The container did not start"):
            return await Relay(self._container, self._gateway).start(ports)

    @property
    def alive(self) -> bool:
        return self._container.alive

    async def limit(self, caps: Caps) -> ContainerUsage:
        self._container.limit_file_size(caps.largest_file)
        return ContainerUsage(self._container, caps)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio) -> Child:
        execution = Execution(self._container, self._pause_lock)
        try:
            await execution.start(argv, self._gateway.with_variables(env), stdio, self._cwd)
        except asyncio.CancelledError:
            await execution.kill()
            raise
        return execution

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        async with self._pause_lock:
            try:
                await self._call_or_stop(self._container.pause)
                yield
            finally:
                await self._call_or_stop(self._container.unpause)

    def use_hosts(self, hosts: HostPolicy | None) -> bool:
        return self._gateway.use_hosts(hosts)

    async def reset(self) -> bool:
        await self.stop()
        return False

    async def stop(self) -> None:
        self._gateway.close()
        await in_thread(self._container.remove)

    async def _call_or_stop(self, call: Callable[[], None]) -> None:
        try:
            await in_thread(call)
        except ENGINE_ERRORS:
            await self.stop()


def _mounts(spec: Spec) -> Iterator[Mount]:
    binds = {path: (path, True) for path in spec.host_tools}
    binds |= {mount.target: (mount.source, mount.mode == "read") for mount in spec.mounts}
    for target, (source, read_only) in binds.items():
        yield Mount(str(target), str(source), "bind", read_only)
    listed = {*binds, *spec.hidden}
    for path in set(spec.hidden) - set(binds):
        parent = next((folder for folder in path.parents if folder in listed), None)
        if parent not in binds or binds[parent][0] != parent:
            continue  # The container sees it only if its parent is mounted at its host path.
        if path.is_dir():
            yield Mount(str(path), None, "tmpfs")
        else:
            yield Mount(str(path), os.devnull, "bind", read_only=True)


def _write_passwd(engine: Engine, users: list[str], shell: str) -> Path:
    """Write an /etc/passwd that gives the user id a name, which git, ssh and PostgreSQL require."""
    if not any(line.split(":")[2:3] == [str(engine.uid)] for line in users):
        users = [*users, f"gitteam:x:{engine.uid}:{engine.gid}::/gitteam/home:{shell}"]
    content = os.fsencode("".join(f"{line}\n" for line in users))
    path = data_home() / "docker" / f"passwd-{hashlib.sha256(content).hexdigest()[:12]}"
    if not path.exists():
        write_atomically(path, content)
    return path
