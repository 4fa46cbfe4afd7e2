"""Landlock on Linux and Seatbelt on macOS: rules on the real file system, with no mounts."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gitteam.errors import GitteamError
from gitteam.sandbox.base import Sandbox, Spec
from gitteam.sandbox.network import namespaces
from gitteam.sandbox.supervised import PYTHON, SupervisedSandbox

_READABLE = ("/proc", "/dev/random", "/dev/urandom")
# Python's multiprocessing and PostgreSQL need /dev/shm.
_WRITABLE = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/shm")
_LAUNCH = (
    "import sys; sys.path += sys.argv[2:]; "
    "from gitteam.sandbox.confine import main; main(sys.argv[1])"
)


@dataclass(frozen=True)
class Kernel:
    has_namespaces: bool = False
    name = "kernel"
    mounts = False
    lends = False
    uses_host_tools = True

    @classmethod
    def find(cls) -> Self:
        import nono_py

        if sys.platform == "darwin":
            return cls()
        # Before Linux 6.2, Landlock lets a process truncate any file of its user's.
        usable = nono_py.is_supported() and nono_py.detect_abi().has_truncate
        if not usable or platform.machine() not in ("x86_64", "aarch64"):
            raise GitteamError(
                "The kernel sandbox needs Linux 6.2 or newer with Landlock, on x86-64 or Arm.",
                'Install bubblewrap and set sandbox = "auto".',
            )
        probe = subprocess.run([*PYTHON, namespaces.__file__], capture_output=True, env={})
        return cls(has_namespaces=probe.returncode == 0)

    async def start(self, spec: Spec) -> Sandbox:
        # Short, because servers put sockets here and a socket's path holds about 100 bytes.
        scratch = os.path.realpath(tempfile.mkdtemp(prefix="gitteam-", dir="/tmp"))
        read = [*_without((m.source for m in spec.mounts if m.mode == "read"), spec.hidden)]
        write = [scratch, *(str(m.source) for m in spec.mounts if m.mode == "write")]
        rules = {
            "read": [*_READABLE, *_without(spec.host_tools, spec.hidden), *read],
            "write": [*_WRITABLE, *write],
            "sockets": [*read, *write],
            "scratch": scratch,
            "namespaces": self.has_namespaces,
            "network": spec.network,
            "ports": spec.ports,
        }
        # In a file: a long command line would match all too many a `pkill -f`.
        rules_file = Path(scratch, "rules.json")
        rules_file.write_text(json.dumps(rules))
        argv = [*PYTHON, "-c", _LAUNCH, str(rules_file), *_import_path()]
        ports = spec.ports if self.has_namespaces and not spec.network else ()
        return await SupervisedSandbox.start(argv, spec.cwd, {"TMPDIR": scratch}, ports)


def _import_path() -> tuple[str, str]:
    import nono_py

    return str(Path(__file__).parents[2]), str(Path(nono_py.__file__).parent)


def _without(paths: Iterable[Path], hidden: Sequence[Path]) -> Iterator[str]:
    """Rules can only allow, so a folder that holds something hidden is allowed piece by piece."""
    for path in paths:
        real = path.resolve()
        if real in hidden:
            continue
        if any(secret.is_relative_to(real) for secret in hidden):
            pieces = [child for child in real.glob("*") if not child.is_symlink()]
            yield from _without(pieces, hidden)
        else:
            yield str(real)
