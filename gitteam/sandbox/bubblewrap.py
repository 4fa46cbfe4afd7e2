"""Linux namespaces through bubblewrap: an empty root, and only what the spec mounts on it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gitteam.errors import GitteamError
from gitteam.sandbox.base import Mount, Sandbox, Spec
from gitteam.sandbox.network.namespaces import NOBODY
from gitteam.sandbox.supervised import PYTHON, SUPERVISOR, SupervisedSandbox

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
    *("--new-session", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"),
)
_SUPERVISOR_INSIDE = "/gitteam/supervisor.py"


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    lends: bool
    name = "bubblewrap"
    mounts = True
    uses_host_tools = True

    @classmethod
    def find(cls) -> Self:
        program = shutil.which("bwrap")
        if not program:
            raise GitteamError(
                "bubblewrap is not installed.",
                "Install it (on Debian or Ubuntu: sudo apt install bubblewrap).",
            )
        with tempfile.TemporaryDirectory() as folder:
            if not _complaint(program, "--overlay-src", folder, "--tmp-overlay", folder):
                return cls(program, lends=True)
        if complaint := _complaint(program):
            raise GitteamError(
                f"bubblewrap cannot run here: {complaint}",
                "Allow it unprivileged user namespaces (on Ubuntu, with an AppArmor profile).",
            )
        return cls(program, lends=False)

    async def start(self, spec: Spec) -> Sandbox:
        argv = [self.program, *_arguments(spec), "--", *PYTHON, _SUPERVISOR_INSIDE]
        ports = () if spec.network else spec.ports
        return await SupervisedSandbox.start(argv, Path("/"), ports=ports)


def _complaint(program: str, *options: str) -> str:
    argv = [program, "--ro-bind", "/", "/", *_ISOLATION, *options, "/bin/sh", "-c", ":"]
    result = subprocess.run(argv, capture_output=True, env={})
    return "" if result.returncode == 0 else os.fsdecode(result.stderr).strip() or "it failed"


def _arguments(spec: Spec) -> Iterator[str]:
    yield from _ISOLATION
    # No process in the namespace can signal its first one, so `pkill python` spares the supervisor.
    yield "--as-pid-1"
    yield from ("--uid", str(os.getuid() or NOBODY), "--gid", str(os.getgid() or NOBODY))
    if spec.network:
        yield "--share-net"
    yield from ("--perms", "1777", "--tmpfs", "/tmp", "--tmpfs", "/run")
    layers = [*map(_tool, spec.host_tools), *map(_cover, spec.hidden), *map(_mount, spec.mounts)]
    for layer in sorted(layers, key=lambda layer: layer[-1].count("/")):
        yield from layer
    yield from ("--ro-bind", str(SUPERVISOR), _SUPERVISOR_INSIDE)
    yield from ("--remount-ro", "/", "--chdir", str(spec.cwd))


def _tool(path: Path) -> tuple[str, ...]:
    if path.parent == Path("/") and path.is_symlink():
        return ("--symlink", os.readlink(path), str(path))
    return ("--ro-bind-try", str(path), str(path))


def _cover(path: Path) -> tuple[str, ...]:
    return ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))


def _mount(mount: Mount) -> tuple[str, ...]:
    source, target = str(mount.source), str(mount.target)
    if mount.mode == "lend":
        return ("--overlay-src", source, "--tmp-overlay", target)
    return ("--bind" if mount.mode == "write" else "--ro-bind", source, target)
