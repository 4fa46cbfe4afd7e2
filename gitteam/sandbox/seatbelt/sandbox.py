"""Starts the supervisor under Apple's `sandbox-exec`."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from gitteam.errors import GitteamError
from gitteam.sandbox.base import Mount, Sandbox, Spec
from gitteam.sandbox.network.gateway import Gateway
from gitteam.sandbox.seatbelt.profile import profile
from gitteam.sandbox.supervised import PYTHON, SUPERVISOR, SupervisedSandbox
from gitteam.waiting import in_thread

SANDBOX_EXEC = "/usr/bin/sandbox-exec"
# netstat lists every user's servers, but some releases show it none. lsof lists the user's own.
_LIST_SERVERS = "netstat -an; lsof -nP -w -iTCP -sTCP:LISTEN"
_LISTENING_PORT = re.compile(r"[.:](\d+) +(?:\S+ +LISTEN|\(LISTEN\))")
_RUN_AND_CLEAN_UP = '"$@"; rm -rf "$0"'


@dataclass
class Seatbelt:
    developer_tools: Sequence[Path]
    name = "kernel"
    can_mount = False
    can_overlay = False
    uses_host_tools = True
    caps = None
    not_enforced = (
        "Commands can reach a server that starts on your localhost after their sandbox did.",
        "Servers in a workspace share your ports.",
        "Commands can list your processes, and learn the names and sizes of your files.",
        "Shared memory and semaphores are shared with your programs.",
        "Where hosts are granted, macOS may fetch an address that a certificate names.",
        "If a command kills gitteam's supervisor, its processes stay confined but keep running.",
    )

    @classmethod
    def find(cls) -> Self:
        probe = [SANDBOX_EXEC, "-p", "(version 1) (allow default)", "/usr/bin/true"]
        if not os.path.exists(SANDBOX_EXEC) or subprocess.call(probe, stderr=subprocess.DEVNULL):
            raise GitteamError(
                f"{SANDBOX_EXEC} does not work here, as happens inside another sandbox.",
                'Run gitteam from an ordinary terminal, or set sandbox = "docker".',
            )
        return cls(developer_tools(Path("/")))

    async def start(self, spec: Spec) -> Sandbox:
        listening = await in_thread(listening_ports)
        gateway = Gateway() if spec.network else Gateway(spec.ports, spec.hosts, spec.upstream)
        gateway.listen_on_host()
        closed_ports = listening - {*spec.ports, *gateway.host_ports}
        # Servers put sockets here, and a socket's path is limited to about 100 bytes.
        scratch = Path(tempfile.mkdtemp(prefix="gitteam-", dir="/tmp")).resolve()
        spec = replace(
            spec,
            mounts=(*spec.mounts, Mount(scratch, scratch, "write")),
            host_tools=(*spec.host_tools, *self.developer_tools, SUPERVISOR),
        )
        rules = scratch / "profile.sb"
        rules.write_bytes(os.fsencode(profile(spec, closed_ports)))
        confined = [SANDBOX_EXEC, "-f", str(rules), *PYTHON, str(SUPERVISOR), "--seatbelt"]
        env = {
            "TMPDIR": str(scratch),
            # The user's own caches stay closed, because their programs trust what is in them.
            "xcrun_db": str(scratch / "xcrun_db"),
            "CLANG_MODULE_CACHE_PATH": str(scratch / "clang"),
        }
        argv = ["/bin/sh", "-c", _RUN_AND_CLEAN_UP, str(scratch), *confined]
        return await _SeatbeltSandbox.start(argv, spec.cwd, env, gateway)


class _SeatbeltSandbox(SupervisedSandbox):
    async def reset(self) -> bool:
        """Refuse to be reused, so that the next sandbox closes the ports that listen by then."""
        await super().reset()
        return False


def developer_tools(root: Path) -> list[Path]:
    """Find where Apple's /usr/bin/git, python3 and clang look for the real programs."""
    links = (root / "var/select/developer_dir", root / "var/db/xcode_select_link")
    folders = [link.resolve() for link in links if link.is_dir()]
    # Xcode's programs also load frameworks from the rest of the application.
    return [next((x for x in folder.parents if x.suffix == ".app"), folder) for folder in folders]


def listening_ports() -> set[int]:
    env = {"PATH": "/usr/sbin:/usr/bin:/bin", "LC_ALL": "C"}
    listing = subprocess.run(_LIST_SERVERS, shell=True, capture_output=True, env=env).stdout
    return set(map(int, _LISTENING_PORT.findall(os.fsdecode(listing))))
