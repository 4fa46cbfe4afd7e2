"""What a workspace needs from a sandbox."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

Stdio = tuple[int, int, int]


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    """The same as `source` in a sandbox that has no mounts."""
    mode: Literal["read", "write", "lend"] = "read"
    """Writes to a lent folder succeed, and stay in the sandbox."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that a sandbox may reach."""

    cwd: Path
    mounts: tuple[Mount, ...]
    host_tools: tuple[Path, ...] = ()
    """System and toolchain folders, read-only at their own paths."""
    hidden: tuple[Path, ...] = ()
    """Parts of those, or of a mount, that stay out of sight unless named themselves."""
    network: bool = False
    ports: tuple[int, ...] = ()
    """Ports of the host's loopback that answer on the sandbox's."""


class Child(Protocol):
    async def wait(self) -> int:
        """Its exit code, or minus the signal that ended it."""

    async def kill(self) -> None:
        """End it and what it started, unless it has exited. `wait` then returns."""


class Sandbox(Protocol):
    """Its processes share one network, and none outlives it or gitteam."""

    @property
    def shell(self) -> str:
        """bash where there is one, else sh."""

    @property
    def alive(self) -> bool: ...

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio) -> Child:
        """Start a program in `Spec.cwd`. The caller closes the descriptors once this returns."""

    def paused(self) -> AbstractAsyncContextManager[None]:
        """Nothing runs meanwhile, so no folder turns into a link under git on the host."""

    async def reset(self) -> bool:
        """End every process. True when the sandbox is as good as new, and can serve again."""

    async def stop(self) -> None: ...


class SandboxKind(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def mounts(self) -> bool:
        """Whether a folder can appear at another path than its own."""

    @property
    def lends(self) -> bool: ...

    @property
    def uses_host_tools(self) -> bool:
        """False when programs, and `PATH`, come from an image."""

    async def start(self, spec: Spec) -> Sandbox: ...
