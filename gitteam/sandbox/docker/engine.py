"""Connects to the Docker engine and runs containers that end when gitteam does. All calls block."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import docker
from docker.errors import APIError, DockerException
from docker.types import LogConfig, Mount
from docker.utils.socket import frames_iter

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.sandbox.caps.limits import Caps, find_caps

# The SDK also raises the errors of `requests`, which are OSErrors.
ENGINE_ERRORS = (DockerException, OSError)
_OWNER_LABEL, _PID_LABEL = "gitteam.owner", "gitteam.pid"
_CONNECTIONS = 64
# Forks fail only this far above the cap, so that gitteam can see that it was exceeded.
_SPARE_PROCESSES = 128
_REMOVAL_SECONDS = 30
# The container's first process exits when gitteam closes its input. It reads in a subshell because
# a shell reaps orphans while it waits for a child, and in a loop so that it survives `pkill sh`.
_UNTIL_INPUT_ENDS = "until (read -r _; :); do :; done"
_REMOVE = (
    "import docker, sys; docker.from_env().api.remove_container(sys.argv[1], True, force=True)"
)


@contextmanager
def translate_errors(problem: str, fix: str = "") -> Iterator[None]:
    """Turn an error from the engine into a GitteamError."""
    try:
        yield
    except ENGINE_ERRORS as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise GitteamError(f"{problem}: {cause}", fix) from None


def _raw_socket(attached: Any) -> socket.socket:
    """Return the two-way socket behind the read-only file that the SDK returns."""
    with attached._response:
        stream: socket.socket = attached._sock.dup()
    stream.setblocking(True)
    return stream


@dataclass(frozen=True)
class Engine:
    client: docker.DockerClient
    api: docker.APIClient
    uid: int
    gid: int
    caps: Caps
    limits: Mapping[str, Any]

    @classmethod
    def connect(cls, config: Config) -> Self:
        with translate_errors(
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
        # The engine may run in a virtual machine, so the defaults follow its size.
        config = replace(
            config,
            max_memory=config.max_memory or config.container_memory,
            max_processes=config.max_processes or config.container_pids,
        )
        caps = find_caps(config, machine_memory=info["MemTotal"])
        limits = {
            "mem_limit": caps.memory,
            "memswap_limit": caps.memory,
            "nano_cpus": int(min(config.container_cpus, info["NCPU"]) * 1e9),
            "pids_limit": caps.processes + _SPARE_PROCESSES,
        }
        # A rootless engine maps the container's root to the user.
        rootless = "name=rootless" in (info["SecurityOptions"] or ())
        uid, gid = (0, 0) if rootless else (os.getuid(), os.getgid())
        return cls(client, client.api, uid, gid, caps, limits)

    def remove_abandoned(self) -> None:
        """Remove this user's containers whose gitteam process no longer exists."""
        for entry in self.api.containers(all=True, filters={"label": f"{_OWNER_LABEL}={_owner()}"}):
            try:
                os.kill(int(entry["Labels"][_PID_LABEL]), 0)
            except (ProcessLookupError, PermissionError):
                self.remove(entry["Id"])

    def remove(self, name: str) -> None:
        try:
            self.api.remove_container(name, v=True, force=True)
        except ENGINE_ERRORS:
            with suppress(*ENGINE_ERRORS):  # The engine may already be removing it.
                self.api.wait(name, timeout=_REMOVAL_SECONDS, condition="removed")


@dataclass
class Container:
    """Runs shell scripts in one confined container, which exists from `start` to `remove`."""

    engine: Engine
    image: str
    mounts: Sequence[Mount] = ()
    network: str = "none"
    unset: Sequence[str] = ()
    """These environment variables of the image are not passed to commands."""

    def __post_init__(self) -> None:
        self._api = self.engine.api
        self.name = f"gitteam-{os.urandom(6).hex()}"
        self._cleanup = ExitStack()
        self._preamble = ""

    def start(self) -> None:
        self._cleanup.enter_context(_removed_if_gitteam_dies(self.name))
        self._cleanup.callback(self.engine.remove, self.name)
        self._create()
        attached = self._api.attach_socket(self.name, {"stdin": 1, "stdout": 1, "stream": 1})
        self._stdin = self._cleanup.enter_context(_raw_socket(attached))
        self._api.start(self.name)

    def remove(self) -> None:
        self._cleanup.close()

    def limit_file_size(self, size: int) -> None:
        self._preamble = f"ulimit -f {size // 512} 2>&-"

    def pause(self) -> None:
        self._api.pause(self.name)

    def unpause(self) -> None:
        self._api.unpause(self.name)

    def resize_terminal(self, exec_id: str, rows: int, columns: int) -> None:
        self._api.exec_resize(exec_id, rows, columns)

    def run_once(self, script: str, *args: str) -> str:
        with self._cleanup:
            self.start()
            return self.run(script, *args)

    @property
    def alive(self) -> bool:
        try:
            return bool(self._stdin.recv(4096, socket.MSG_DONTWAIT))
        except OSError as error:
            return isinstance(error, BlockingIOError)

    def execute(
        self, script: str, *args: str, tty: bool = False, **options: Any
    ) -> tuple[str, socket.socket]:
        """Start a shell script. Return its exec id and the socket for its input and output."""
        # It first waits for a line, as the SDK loses output that arrives with the HTTP headers.
        argv = ["sh", "-c", f"read -r _ || exit\n{self._preamble}\n{script}", "sh", *args]
        exec_id = self._api.exec_create(self.name, argv, stdin=True, tty=tty, **options)["Id"]
        stream = _raw_socket(self._api.exec_start(exec_id, tty=tty, socket=True))
        with suppress(OSError):
            stream.sendall(b"\n")
        return exec_id, stream

    def run(self, script: str, *args: str) -> str:
        """Run one of gitteam's own short scripts, wait for it, and return its output."""
        exec_id, stream = self.execute(script, *args)
        with stream:
            frames = frames_iter(stream, tty=False)  # type: ignore[no-untyped-call]
            output = os.fsdecode(b"".join(data for _, data in frames))
        if self._api.exec_inspect(exec_id)["ExitCode"]:
            raise DockerException(output.strip())
        return output

    def _create(self) -> None:
        host_config = self._api.create_host_config(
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
        self._api.create_container(
            self.image,
            name=self.name,
            entrypoint=["sh", "-c", _UNTIL_INPUT_ENDS],
            stdin_open=True,
            user=f"{self.engine.uid}:{self.engine.gid}",
            environment=list(self.unset),
            use_config_proxy=False,  # Its URLs may hold passwords.
            healthcheck={"test": ["NONE"]},
            labels={_OWNER_LABEL: _owner(), _PID_LABEL: str(os.getpid())},
            host_config=host_config,
        )


def _owner() -> str:
    return f"{os.getuid()}@{socket.gethostname()}"


@contextmanager
def _removed_if_gitteam_dies(name: str) -> Iterator[None]:
    """Run a watchdog, because a paused or unstarted container cannot see its input close."""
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
