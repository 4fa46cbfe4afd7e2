"""Defines the `Workspace` protocol, which the local pool and the cluster both implement."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from gitteam.errors import GitteamError

CI_LOGS = "/gitteam/ci"
"""An agent's Read and Grep find CI's logs in this folder, which exists in no sandbox."""


class PathRefused(GitteamError):
    """A path is missing, of the wrong kind or outside the workspace. A model reads the text."""


class WorkspaceLost(GitteamError):
    """The workspace is gone, for a reason that has nothing to do with the change in it."""


@dataclass(frozen=True, kw_only=True)
class Search:
    pattern: str
    path: str = "."
    glob: str | None = None
    file_type: str | None = None
    ignore_case: bool = False
    multiline: bool = False
    only_matching: bool = False
    before: int = 0
    after: int = 0
    mode: Literal["content", "files_with_matches", "count"] = "content"
    is_hidden: Callable[[str], bool] | None = None
    """Tells which files may not be read."""


@dataclass(frozen=True, kw_only=True)
class Refusal:
    """Describes a host, or set-up's credentials, that a command was refused."""

    name: str
    """`gitteam approve` takes this."""
    scope: str
    """This names the list that an approval adds `subject` to. If it is empty, nobody is asked."""
    subject: str
    text: str
    private: bool = False


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    exit_code: int
    output: str
    """Secrets are redacted, and the middle of a long output is left out."""
    stderr: str = ""
    """This is empty unless the caller asked for stderr separately from `output`."""
    timed_out: bool = False
    killed: bool = False
    """A signal from outside ended the command, so the result says nothing about the code."""
    refusals: tuple[Refusal, ...] = ()
    may_retry: bool = False
    """The person has since allowed something that the command was refused."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out and not self.killed


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    commit: str
    changed: tuple[str, ...] = ()
    """These paths differ from the last commit of the target that this work contains."""
    problems: tuple[str, ...] = ()
    """These prevent submitting it, for example conflict markers or a nested repository."""


@dataclass(frozen=True, kw_only=True)
class Grants:
    """Gives one workspace more access than the config does. A trusted agent needs this."""

    hosts: tuple[str, ...] = ()
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    home_files: tuple[str, ...] = ()
    """The holder puts these in the private home. They are removed before the next lease."""


@dataclass(frozen=True, kw_only=True)
class Lease:
    purpose: Literal["task", "ci", "review", "scratch"]
    """Each purpose has its own worktrees and homes. Those of a review are used only once."""
    commit: str
    """New work starts here. If `branch` already exists, its work is resumed instead."""
    branch: str | None = None
    base: str | None = None
    """This is the target's commit that `commit` builds on, if that is not `commit` itself."""
    read_only: bool = False
    grants: Grants = Grants()

    @property
    def tests_commit(self) -> bool:
        """Tell whether its commands test exactly `commit`, and no agent can read its files."""
        return self.purpose in ("ci", "review")


class Files(Protocol):
    """Reads and searches files. Paths are relative to `root`, or absolute beneath it."""

    root: str
    """The agent sees the files at this path."""

    async def resolve(self, path: str) -> str:
        """Return `path` relative to `root`, with its links followed. It need not exist."""

    async def read(self, path: str) -> bytes:
        """Read a file. A workspace also reads its sandbox's temporary files and saved output."""

    async def glob(self, pattern: str, path: str = ".") -> list[str]: ...

    async def grep(self, search: Search) -> list[str]: ...


class Process(Protocol):
    """Talks to a long-running program in the sandbox over its standard streams."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader

    async def wait(self) -> CommandResult:
        """Wait for the program to exit. The result's `output` is what it wrote to stderr."""

    async def kill(self) -> None: ...


class Workspace(Files, Protocol):
    """Holds one task's files and runs its commands, which share one network namespace."""

    async def write(self, path: str, data: bytes) -> None: ...

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        separate_stderr: bool = False,
        log: Path | None = None,
    ) -> CommandResult:
        """Run a shell command at the root. Cancelling the call kills the command."""

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process: ...

    async def prepare(self, *, refresh: bool = False) -> CommandResult:
        """Run set-up if its inputs changed, then start services. `refresh` rewrites lock files."""

    async def run_commit_hooks(self, message: str) -> tuple[CommandResult, str]:
        """Run the commit hooks, which may edit the message. A failure's output names the hook."""

    async def merge(self, commit: str) -> list[str]:
        """Merge `commit` unless it is already merged. Return the files with conflict markers."""

    async def make_readable(self, commit: str) -> None:
        """Let git in the workspace read a commit that none of its refs reaches."""

    async def snapshot(self, message: str) -> Snapshot:
        """Commit everything to the lease's branch. If nothing changed, return the last commit."""

    async def new_surprises(self) -> list[str]:
        """Describe the last snapshot's conflict markers, ignored source and build output, once."""

    async def is_worth_giving_up(self) -> bool:
        """Tell whether a new worktree is costly, and closing this one would lose no work."""

    async def close(self) -> None:
        """End its processes, save unsaved work to the branch, and free the worktree for reuse."""


class Workspaces(Protocol):
    """Opens workspaces that all use the same kind of sandbox."""

    sandbox: str
    machines: int

    async def open(self, lease: Lease) -> Workspace:
        """Open a workspace. A lease without a branch gets a clean checkout of its commit."""

    async def close(self) -> None: ...
