"""The protocols that every kind of sandbox implements, and the `Spec` that configures one."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from gitteam.sandbox.caps.limits import Caps, ResourceUsage
from gitteam.sandbox.hosts.policy import HostPolicy
from gitteam.sandbox.hosts.upstream import Upstream

Stdio = tuple[int, int, int]


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    """A sandbox that cannot mount needs this to equal `source`."""
    mode: Literal["read", "write", "overlay"] = "read"
    """With `overlay`, the folder is copy-on-write: writes succeed but stay in the sandbox."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Lists the files and network access that a sandbox is given."""

    cwd: Path
    mounts: tuple[Mount, ...]
    host_tools: tuple[Path, ...] = ()
    """These system and toolchain folders appear read-only at their usual paths."""
    hidden: tuple[Path, ...] = ()
    """These paths inside a tool folder or a mount are hidden, unless they are listed as one."""
    network: bool = False
    """This gives the sandbox the machine's own network, with no proxy."""
    hosts: HostPolicy | None = field(default=None, compare=False)
    """This decides what the sandbox's proxy lets through. With None, there is no proxy."""
    upstream: Upstream = field(default_factory=Upstream)
    ports: tuple[int, ...] = ()
    """These ports on the host's loopback can be reached from the sandbox's loopback."""


class Child(Protocol):
    async def wait(self) -> int:
        """Return the exit code, or the negated number of the signal that killed the process."""

    async def kill(self) -> None:
        """Kill the process and its descendants, unless it has exited. `wait` then returns."""


class Sandbox(Protocol):
    """Runs processes that share one network. They end when the sandbox stops or gitteam exits."""

    shell: str
    """This is the path of bash if the sandbox has it, and of sh otherwise."""

    @property
    def alive(self) -> bool: ...

    async def limit(self, caps: Caps) -> ResourceUsage:
        """Set the limits that the system enforces, and return what measures the rest."""

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio) -> Child:
        """Start a program in `Spec.cwd`. The caller closes the descriptors once this returns."""

    def paused(self) -> AbstractAsyncContextManager[None]:
        """Suspend all processes, so that none swaps a folder for a link while host git reads it."""

    def use_hosts(self, hosts: HostPolicy | None) -> bool:
        """Give the proxy another policy. Return False if that takes a new sandbox."""

    async def reset(self) -> bool:
        """Kill every process, and return whether the sandbox is clean enough to be reused."""

    async def stop(self) -> None: ...


class SandboxKind(Protocol):
    """Starts sandboxes with one technology, such as bubblewrap or Docker."""

    name: str
    can_mount: bool
    """This is true if a folder can be mounted at a path other than its own."""
    can_overlay: bool
    """This is true if a folder can be mounted copy-on-write."""
    uses_host_tools: bool
    """This is false if programs and `PATH` come from an image."""

    @property
    def caps(self) -> Caps | None:
        """This is set if the caps follow another machine's size, such as Docker's."""

    @property
    def not_enforced(self) -> tuple[str, ...]:
        """Say, in sentences, what this kind cannot prevent on this machine."""

    async def start(self, spec: Spec) -> Sandbox: ...
