"""The Docker engine, and containers on it that end when gitteam does. Calls block."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import docker
from docker.errors import APIError, DockerException
from docker.types import LogConfig, Mount
from docker.utils import parse_bytes
from docker.utils.socket import frames_iter

from gitteam.config import Config
from gitteam.errors import GitteamError

# The SDK lets the errors of `requests` through, and those are OSErrors.
ENGINE_ERRORS = (DockerException, OSError)
_OWNER, _PID = "gitteam.owner", "gitteam.pid"
_CONNECTIONS = 64
_REMOVAL_SECONDS = 30
# The first process ends with its input, which gitteam holds. Waiting for a child makes the shell
# reap orphans, and the loop outlasts a `pkill sh`.
_UNTIL_INPUT_ENDS = "until (read -r _; :); do :; done"
_REMOVE = (
    "import docker, sys; docker.from_env().api.remove_container(sys.argv[1], True, force=True)"
)


@contextmanager
def explained(problem: str, fix: str = "") -> Iterator[None]:
    try:
        yield
    except ENGINE_ERRORS as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise GitteamError(f"{problem}: {cause}", fix) from None


def frames(stream: socket.socket, tty: bool = False) -> Iterator[tuple[int, bytes]]:
    """Pieces of output, each with the number of its descriptor."""
    yield from frames_iter(stream, tty)  # type: ignore[no-untyped-call]


def _stream_of(attached: Any) -> socket.socket:
    """The SDK hands out a file that can only read; the socket beneath it goes both ways."""
    with attached._response:
        stream: socket.socket = attached._sock.dup()
    stream.setblocking(True)
    return stream


@dataclass(frozen=True)
class Engine:
    client: docker.DockerClient
    uid: int
    gid: int
    limits: Mapping[str, Any]

    @classmethod
    def connect(cls, config: Config) -> Self:
        with explained("`container_memory` is no size", 'Write it as "4g" or "512m".'):
            memory = parse_bytes(config.container_memory)
        with explained(
            "No Docker engine answers",
            'Start it, and check that `docker info` works for you. Or set sandbox = "auto".',
        ):
            client = docker.from_env(max_pool_size=_CONNECTIONS)
            info = client.info()
        if client.api.base_url != "http+docker://localhost":
            raise GitteamError(
                "The Docker engine is reached over the network, so it cannot mount a worktree.",
                "Point DOCKER_HOST, or the Docker context, at the unix socket of a local engine.",
            )
        limits = {
            "mem_limit": memory,
            "memswap_limit": memory,
            "nano_cpus": int(min(config.container_cpus, info["NCPU"]) * 1e9),
            "pids_limit": config.container_pids,
        }
        # A rootless engine maps the container's root to the user.
        rootless = "name=rootless" in (info["SecurityOptions"] or ())
        return cls(client, *((0, 0) if rootless else (os.getuid(), os.getgid())), limits)

    def remove_abandoned(self) -> None:
        for found in self.client.api.containers(
            all=True, filters={"label": f"{_OWNER}={_owner()}"}
        ):
            try:
                os.kill(int(found["Labels"][_PID]), 0)
            except (ProcessLookupError, PermissionError):
                self.remove(found["Id"])

    def remove(self, name: str) -> None:
        try:
            self.client.api.remove_container(name, v=True, force=True)
        except ENGINE_ERRORS:
            with suppress(*ENGINE_ERRORS):  # It may be on its way out by itself.
                self.client.api.wait(name, timeout=_REMOVAL_SECONDS, condition="removed")


@dataclass
class Container:
    """Confined and idle, from `start` to `remove`."""

    engine: Engine
    image: str
    mounts: Sequence[Mount] = ()
    network: str = "none"
    unset: Sequence[str] = ()
    """Variables of the image that its commands go without."""

    def __post_init__(self) -> None:
        self.api = self.engine.client.api
        self.name = f"gitteam-{os.urandom(6).hex()}"
        self._undo = ExitStack()

    def start(self) -> None:
        self._undo.enter_context(_removed_if_gitteam_dies(self.name))
        self._undo.callback(self.engine.remove, self.name)
        self._create()
        attached = self.api.attach_socket(self.name, {"stdin": 1, "stdout": 1, "stream": 1})
        self._lifeline = self._undo.enter_context(_stream_of(attached))
        self.api.start(self.name)

    def remove(self) -> None:
        self._undo.close()

    def run_once(self, script: str, *args: str) -> str:
        with self._undo:
            self.start()
            return self.run(script, *args)

    @property
    def alive(self) -> bool:
        try:
            return bool(self._lifeline.recv(4096, socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def execute(
        self, script: str, *args: str, tty: bool = False, **options: Any
    ) -> tuple[str, socket.socket]:
        """Start a shell script. Returns the id of its execution, and its streams."""
        # It waits for a line, because the SDK loses output that arrives with the HTTP headers.
        argv = ["sh", "-c", f"read -r _ || exit\n{script}", "sh", *args]
        execution = self.api.exec_create(self.name, argv, stdin=True, tty=tty, **options)["Id"]
        stream = _stream_of(self.api.exec_start(execution, tty=tty, socket=True))
        with suppress(OSError):
            stream.sendall(b"\n")
        return execution, stream

    def run(self, script: str, *args: str) -> str:
        """Run a short script of gitteam's own to its end, and return what it printed."""
        execution, stream = self.execute(script, *args)
        with stream:
            output = os.fsdecode(b"".join(data for _, data in frames(stream)))
        if self.api.exec_inspect(execution)["ExitCode"]:
            raise DockerException(output.strip())
        return output

    def _create(self) -> None:
        confinement = self.api.create_host_config(
            auto_remove=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            userns_mode="host",
            init=False,
            read_only=True,
            tmpfs=dict.fromkeys(("/tmp", "/run"), "exec,mode=1777"),
            mounts=list(self.mounts),
            network_mode=self.network,
            log_config=LogConfig(type="none"),
            **self.engine.limits,
        )
        self.api.create_container(
            self.image,
            name=self.name,
            entrypoint=["sh", "-c", _UNTIL_INPUT_ENDS],
            stdin_open=True,
            user=f"{self.engine.uid}:{self.engine.gid}",
            environment=list(self.unset),
            use_config_proxy=False,  # Its URLs may hold passwords.
            healthcheck={"test": ["NONE"]},
            labels={_OWNER: _owner(), _PID: str(os.getpid())},
            host_config=confinement,
        )


def _owner() -> str:
    return f"{os.getuid()}@{socket.gethostname()}"


@contextmanager
def _removed_if_gitteam_dies(name: str) -> Iterator[None]:
    """A container that is paused, or not yet started, cannot see its input end."""
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", sys.executable, "-c", _REMOVE, name],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.communicate(b"\n")
