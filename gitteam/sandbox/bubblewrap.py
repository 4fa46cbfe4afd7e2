"""The bubblewrap sandbox starts from an empty root and mounts only what the spec lists."""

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
from gitteam.sandbox.network.gateway import Gateway
from gitteam.sandbox.network.namespaces import NOBODY
from gitteam.sandbox.supervised import PYTHON, SUPERVISOR, SupervisedSandbox

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
    *("--new-session", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"),
)
_SUPERVISOR_INSIDE = "/gitteam/supervisor.py"
# This covers hidden files. /dev/null cannot be opened where bubblewrap binds it, which stops git.
_EMPTY_FILE = str(Path(__file__).with_name("empty"))


@dataclass
class Bubblewrap:
    program: str
    can_overlay: bool
    name = "bubblewrap"
    can_mount = True
    uses_host_tools = True
    caps = None
    not_enforced = ()

    @classmethod
    def find(cls) -> Self:
        program = shutil.which("bwrap")
        if not program:
            raise GitteamError(
                "bubblewrap is not installed.",
                "Install it (on Debian or Ubuntu: sudo apt install bubblewrap).",
            )
        with tempfile.TemporaryDirectory() as folder:
            if not _startup_error(program, "--overlay-src", folder, "--tmp-overlay", folder):
                return cls(program, can_overlay=True)
        if error := _startup_error(program):
            raise GitteamError(
                f"bubblewrap cannot run here: {error}",
                "Allow it unprivileged user namespaces (on Ubuntu, with an AppArmor profile).",
            )
        return cls(program, can_overlay=False)

    async def start(self, spec: Spec) -> Sandbox:
        argv = [self.program, *_arguments(spec), "--", *PYTHON, _SUPERVISOR_INSIDE]
        gateway = Gateway() if spec.network else Gateway(spec.ports, spec.hosts, spec.upstream)
        return await SupervisedSandbox.start(argv, Path("/"), {}, gateway)


def _startup_error(program: str, *options: str) -> str:
    """Run an empty command with these options. Return bubblewrap's error, or "" if it worked."""
    argv = [program, "--ro-bind", "/", "/", *_ISOLATION, *options, "/bin/sh", "-c", ":"]
    result = subprocess.run(argv, capture_output=True, env={})
    return "" if result.returncode == 0 else os.fsdecode(result.stderr).strip() or "it failed"


def _arguments(spec: Spec) -> Iterator[str]:
    yield from _ISOLATION
    # Nothing in the namespace can signal process 1, so `pkill python` cannot kill the supervisor.
    yield "--as-pid-1"
    yield from ("--uid", str(os.getuid() or NOBODY), "--gid", str(os.getgid() or NOBODY))
    if spec.network:
        yield "--share-net"
    yield from ("--perms", "1777", "--tmpfs", "/tmp", "--tmpfs", "/run")
    hidden = map(_hide, _hidden_paths(spec))
    mounts = [*map(_bind_tool, spec.host_tools), *hidden, *map(_bind, spec.mounts)]
    # Each ends with its target. Parents go first, or they would cover what is mounted below them.
    for options in sorted(mounts, key=lambda options: options[-1].count("/")):
        yield from options
    yield from ("--ro-bind", str(SUPERVISOR), _SUPERVISOR_INSIDE)
    yield from ("--remount-ro", "/", "--chdir", str(spec.cwd))


def _bind_tool(path: Path) -> tuple[str, ...]:
    if _stays_a_link(path):
        return ("--symlink", os.readlink(path), str(path))
    return ("--ro-bind-try", str(path), str(path))


def _stays_a_link(path: Path) -> bool:
    return path.parent == Path("/") and path.is_symlink()


def _hidden_paths(spec: Spec) -> Iterator[Path]:
    """`spec.hidden` has real paths, but a tool folder is mounted at the path of a link to it."""
    yield from spec.hidden
    for tool in spec.host_tools:
        real = tool.resolve()
        if real != tool and not _stays_a_link(tool):
            yield from (
                tool / path.relative_to(real) for path in spec.hidden if real in path.parents
            )


def _hide(path: Path) -> tuple[str, ...]:
    return ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", _EMPTY_FILE, str(path))


def _bind(mount: Mount) -> tuple[str, ...]:
    source, target = str(mount.source), str(mount.target)
    if mount.mode == "overlay":
        return ("--overlay-src", source, "--tmp-overlay", target)
    return ("--bind" if mount.mode == "write" else "--ro-bind", source, target)
