"""A real Ray cluster for tests and benchmarks, which can reach nothing but itself.

Ray listens on every interface, and may ask outside addresses who and where it is. So it starts
only inside `isolated`, with usage reporting off, a scratch home and explicit addresses.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Self

HEAD = "127.0.0.2"
ADDRESS = f"ray://{HEAD}:10001"
NEEDS = "the `ray` extra, iproute2, and permission to create namespaces with unshare"
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_START_SECONDS = 180
_BOOTSTRAP_CONFIG = "provider: {type: local}\n"


def isolated(*argv: str) -> list[str]:
    """Wrap `argv` so that it has only loopback, and all its processes end when it does."""
    as_root = [] if os.getuid() == 0 else ["--map-root-user"]
    unshare = ["unshare", *as_root, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    ip = shutil.which("ip", path=_PATH) or "ip"
    # The shell stays as the first process, to reap the orphans of a killed node.
    script = '"$0" link set lo up && "$@"; exit $?'
    return ["setpriv", "--pdeathsig", "KILL", *unshare, "sh", "-c", script, ip, *argv]


def is_available() -> bool:
    with suppress(OSError):
        if find_spec("ray"):
            return subprocess.call(isolated("true"), stderr=subprocess.DEVNULL) == 0
    return False


class LoopbackCluster:
    """Runs a Ray head node, which takes no work, and the nodes started by `add_node`."""

    def __init__(self) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise RuntimeError("Ray starts only where there is nothing but loopback.")
        # Short, because Ray puts sockets here.
        self.folder = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
        self.client_env = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        self._nodes: dict[str, subprocess.Popen[bytes]] = {}
        self._started = 0

    def __enter__(self) -> Self:
        self._start(
            "head",
            *("--head", "--port=6379", "--ray-client-server-port=10001", "--num-cpus=0"),
            *("--include-dashboard=false", "--disable-usage-stats", f"--temp-dir={self.folder}/t"),
        )
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._nodes):
            self.kill(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def add_node(self, name: str) -> None:
        self._start(name, f"--address={HEAD}:6379", "--num-cpus=2")

    def state_of(self, name: str) -> Path:
        return self.folder / name / "gitteam"

    def kill(self, name: str) -> None:
        """Kill all of the node's processes at once, as when its machine fails."""
        process = self._nodes.pop(name)
        pids = [process.pid]
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, signal.SIGSTOP)
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    pids += map(int, children.read_text().split())
        for pid in pids:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        process.wait()

    def _start(self, name: str, *options: str) -> None:
        home, number = self.folder / name, self._started
        self._started += 1
        home.mkdir(exist_ok=True)
        (home / "ray_bootstrap_config.yaml").write_text(_BOOTSTRAP_CONFIG)
        env = {
            **self.client_env,
            "PATH": _PATH,
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "GITTEAM_HOME": str(self.state_of(name)),
            "PYTHONUNBUFFERED": "1",
            # With gRPC's fork handlers, the process that the head starts for a client may die.
            "GRPC_ENABLE_FORK_SUPPORT": "0",
        }
        first_port = 25_000 + 500 * number
        argv = [
            *(sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options),
            f"--node-ip-address=127.0.0.{2 + number}",
            f"--object-store-memory={100 << 20}",
            *(f"--min-worker-port={first_port}", f"--max-worker-port={first_port + 499}"),
        ]
        log = home / "log"
        with log.open("w") as output:
            process = subprocess.Popen(argv, env=env, cwd=home, stdout=output, stderr=output)
        self._nodes[name] = process
        deadline = time.monotonic() + _START_SECONDS
        while "Ray runtime started" not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The node {name} did not start:\n{log.read_text()}")
            time.sleep(0.1)
