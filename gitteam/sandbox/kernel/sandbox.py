"""The kernel sandbox limits file access with Landlock, not mounts."""

import json
import os
import platform
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gitteam.errors import GitteamError
from gitteam.paths import data_home
from gitteam.sandbox.base import Sandbox, Spec
from gitteam.sandbox.network import namespaces
from gitteam.sandbox.network.gateway import Gateway
from gitteam.sandbox.supervised import PYTHON, SupervisedSandbox
from gitteam.sandbox.visible import visible_paths

_READABLE = ("/proc", "/dev/random", "/dev/urandom")
# Python's multiprocessing and PostgreSQL need /dev/shm.
_WRITABLE = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/shm")
_LAUNCH = (
    "import sys; sys.path += sys.argv[2:]; "
    "from gitteam.sandbox.kernel.confine import main; main(sys.argv[1])"
)


@dataclass
class Kernel:
    has_namespaces: bool = False
    can_mount_shm: bool = False
    name = "kernel"
    can_mount = False
    can_overlay = False
    uses_host_tools = True
    caps = None

    @classmethod
    def find(cls) -> Self:
        try:
            import nono_py
        except ImportError:
            raise GitteamError(
                "The kernel sandbox needs nono-py, which is installed only with Python up to 3.14, "
                "on x86-64 or Arm.",
                'Reinstall with such a Python, or install bubblewrap and set sandbox = "auto".',
            ) from None
        # Before Linux 6.2, Landlock lets a process truncate any file of its user's.
        usable = nono_py.is_supported() and nono_py.detect_abi().has_truncate
        if not usable or platform.machine() not in ("x86_64", "aarch64"):
            raise GitteamError(
                "The kernel sandbox needs Linux 6.2 or newer with Landlock, on x86-64 or Arm.",
                'Install bubblewrap and set sandbox = "auto".',
            )
        probe = subprocess.run([*PYTHON, namespaces.__file__], capture_output=True, env={})
        return cls(has_namespaces=probe.returncode == 0, can_mount_shm=b"True" in probe.stdout)

    @property
    def not_enforced(self) -> tuple[str, ...]:
        import nono_py

        gaps = ["Commands can list your processes, and learn the names and sizes of your files."]
        if not nono_py.detect_abi().has_scoping:
            gaps.append("Commands can send signals to your processes, before Linux 6.12.")
        if not self.has_namespaces:
            gaps.append("Servers in a workspace share your ports, without user namespaces.")
        if not self._has_private_shm([data_home()]):
            gaps.append("/dev/shm is shared with your programs, and only partly counted as memory.")
        return tuple(gaps)

    def _has_private_shm(self, needed: Iterable[Path]) -> bool:
        is_in_use = any(path.resolve().is_relative_to("/dev/shm") for path in needed)
        return self.has_namespaces and self.can_mount_shm and not is_in_use

    async def start(self, spec: Spec) -> Sandbox:
        import nono_py

        # Servers put sockets here, and a socket's path is limited to about 100 bytes.
        scratch = os.path.realpath(tempfile.mkdtemp(prefix="gitteam-", dir="/tmp"))
        read = list(visible_paths((m.source for m in spec.mounts if m.mode == "read"), spec.hidden))
        write = [scratch, *(str(m.source) for m in spec.mounts if m.mode == "write")]
        private_shm = self._has_private_shm(mount.source for mount in spec.mounts)
        gateway = Gateway() if spec.network else Gateway(spec.ports, spec.hosts, spec.upstream)
        if not self.has_namespaces:
            gateway.listen_on_host()
        rules = {
            "read": [*_READABLE, *visible_paths(spec.host_tools, spec.hidden), *read],
            "write": [*_WRITABLE, *write],
            "sockets": [*read, *write],
            "own": [*write, "/dev/shm"] if private_shm else write,
            "private_shm": private_shm,
            "scratch": scratch,
            "namespaces": self.has_namespaces,
            "network": spec.network,
            "ports": [*spec.ports, *gateway.host_ports],
            "proxy": (gateway.address.port, gateway.address.authorization, gateway.proxied_ports),
        }
        # The rules go in a file, because an agent's `pkill -f` could match them on a command line.
        rules_file = Path(scratch, "rules.json")
        rules_file.write_text(json.dumps(rules))
        import_path = (str(Path(__file__).parents[3]), str(Path(nono_py.__file__).parent))
        argv = [*PYTHON, "-c", _LAUNCH, str(rules_file), *import_path]
        return await SupervisedSandbox.start(argv, spec.cwd, {"TMPDIR": scratch}, gateway)
