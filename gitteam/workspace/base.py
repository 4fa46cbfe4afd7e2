"""The Workspace seam. Each sandbox, and a cluster, implements it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from gitteam.errors import GitteamError


class PathRefused(GitteamError):
    """A path is missing, of the wrong kind or outside the workspace. A model reads the text."""


class WorkspaceLost(GitteamError):
    """The place where the workspace lived is gone, through no fault of the change in it."""


@dataclass(frozen=True, kw_only=True)
class Search:
    pattern: str
    path: str = "."
    glob: str | None = None
    ignore_case: bool = False
    context: int = 0
    mode: Literal["content", "files_with_matches", "count"] = "content"


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    exit_code: int
    output: str
    """Bounded and redacted: the start and the end of what was printed."""
    stderr: str = ""
    """Empty unless the streams were kept apart."""
    timed_out: bool = False
    killed: bool = False
    """Ended by a signal from outside, which says nothing about the code."""
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and not self.killed


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    commit: str
    changed: tuple[str, ...] = ()
    """Paths that differ from the last commit of the target that this work contains."""
    problems: tuple[str, ...] = ()
    """Why it cannot be submitted: conflict markers, a nested repository."""


@dataclass(frozen=True, kw_only=True)
class Grants:
    """Access beyond the config's, for one workspace. Outside agents need it."""

    network: bool = False
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    home_files: tuple[Path, ...] = ()
    """Paths in the user's home that appear at the same place in the private one."""
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Lease:
    purpose: Literal["task", "ci", "scratch", "agent"]
    """Each has its own worktrees and homes. `agent` is for outside leads and reviewers."""
    commit: str
    """Where new work starts. Work that exists on `branch` is resumed instead."""
    branch: str | None = None
    base: str | None = None
    """The target's commit that `commit` builds on, when that is not `commit` itself."""
    read_only: bool = False
    grants: Grants = Grants()


class Files(Protocol):
    """A tree that can be read. Paths are relative to `root`, or absolute beneath it."""

    @property
    def root(self) -> str:
        """The path that the agent knows this tree by."""

    async def read(self, path: str) -> bytes: ...

    async def glob(self, pattern: str, path: str = ".") -> list[str]: ...

    async def grep(self, search: Search) -> list[str]: ...


class Process(Protocol):
    """A long-lived program in the sandbox that is spoken to over its standard streams."""

    @property
    def stdin(self) -> asyncio.StreamWriter: ...

    @property
    def stdout(self) -> asyncio.StreamReader: ...

    async def wait(self) -> CommandResult:
        """Its `output` is what the program wrote to stderr."""

    async def kill(self) -> None: ...


class Workspace(Files, Protocol):
    """Lives as long as its task. Its commands share one network namespace."""

    async def write(self, path: str, data: bytes) -> None: ...

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_apart: bool = False,
        log: Path | None = None,
    ) -> CommandResult:
        """Run a shell command at the root. Cancelling the call kills the command."""

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process: ...

    async def prepare(self, *, refresh: bool = False) -> CommandResult:
        """Run set-up if its inputs changed, then start services. `refresh` rewrites lock files."""

    async def run_commit_hooks(self, message: str) -> tuple[CommandResult, str]:
        """Run the repository's pre-commit and commit-msg hooks, which may edit the message."""

    async def merge(self, commit: str) -> list[str]:
        """Merge `commit` in, unless it is in already. Returns the files left with markers."""

    async def snapshot(self, message: str) -> Snapshot:
        """Commit everything to the lease's branch. With nothing new, gives the last commit."""

    async def close(self) -> None:
        """End its processes, save unsaved work to the branch, and free the worktree for reuse."""


class Workspaces(Protocol):
    """Hands out workspaces of one kind of sandbox."""

    @property
    def sandbox(self) -> str: ...

    @property
    def machines(self) -> int:
        """How many machines share the work."""

    async def open(self, lease: Lease) -> Workspace:
        """A lease without a branch gets a clean checkout of its commit."""

    async def close(self) -> None: ...
