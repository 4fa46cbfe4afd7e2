"""Serves one lease on a node, in the process of a Ray actor."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gitteam.cluster.mirror import Mirror
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.objects import pack
from gitteam.git.refs import tree_of
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths, data_home
from gitteam.secrets import Secrets
from gitteam.waiting import leave_out_suspended_time
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.approvals.record import ApprovalsFile, Approved
from gitteam.workspace.base import CommandResult, Lease, Process
from gitteam.workspace.cleanup import save_abandoned_work
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.pool import open_pool

_CHUNK_BYTES = 1 << 20
Checkpoint = tuple[str, bytes]
"""This is a commit, and a pack of its objects that the user does not have yet."""


@dataclass(frozen=True, kw_only=True)
class Project:
    """Describes a run to a node. It holds no credential that the config does not grant."""

    version: str
    name: str
    """This distinguishes the clone and team from others that use the cluster."""
    team: str
    root: Path
    object_format: str
    config: Config
    granted: Mapping[str, str]
    secrets: Secrets
    """The run collects these, so that a mask means the same on every machine."""
    image_commit: str = ""
    """Docker builds the image from this commit."""


class Worker:
    async def call(self, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        """Run a method of this class. Callers pass it, not its name, so that types are checked."""
        return await method(self, *args, **options)

    async def on_workspace(self, method: Callable[..., Any], *args: Any, **options: Any) -> Any:
        return await method(self._workspace, *args, **options)

    async def on_mirror(self, method: Callable[..., Any], *args: Any) -> Any:
        return await asyncio.to_thread(method, self._mirror, *args)

    async def join(self, project: Project) -> None:
        if (own := version("gitteam")) != project.version:
            raise GitteamError(
                f"A node of the cluster has gitteam {own}, and this is {project.version}.",
                "Install the same version on each.",
            )
        self._project = project
        folder = data_home() / "cluster" / project.name
        self._mirror = await asyncio.to_thread(Mirror, folder, project.object_format)
        self._repo = self._mirror.repo

    async def open_pool(self) -> str:
        """Open the node's local pool, and return the name of its sandbox."""
        leave_out_suspended_time()
        project = self._project
        os.environ.update(project.granted)
        self._paths = TeamPaths(self._repo, project.team)
        # Each workspace gets its own copy of the user's file, and only the user's machine asks.
        self._folder = tempfile.TemporaryDirectory()
        self._approvals = Approvals(ApprovalsFile(Path(self._folder.name, "approvals.json")))
        self._pool = await open_pool(
            self._paths,
            project.config,
            project.secrets,
            self._approvals,
            project.root,
            project.image_commit,
        )
        return self._pool.sandbox

    async def open(self, lease: Lease) -> str:
        """Open the workspace, and return its root."""
        await self.open_pool()
        if lease.branch:
            await asyncio.to_thread(save_abandoned_work, self._paths)
        self._workspace = await self._pool.open(lease)
        self._lease = lease
        self._processes: list[Process] = []
        return self._workspace.root

    async def set_approved(self, approved: Approved) -> None:
        await asyncio.to_thread(self._approvals.file.write, approved)

    async def approved(self) -> Approved:
        return await self._approvals.read()

    async def run_logged(self, command: str, /, **options: Any) -> tuple[CommandResult, str]:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log")
            result = await self._workspace.run(command, log=log, **options)
            return result, log.read_bytes().decode()

    async def checkpoint(self, known: Sequence[str]) -> Checkpoint:
        """Commit the files without moving HEAD, so that `git diff` still shows the changes."""
        head, tree = await self._workspace.head_and_current_tree()
        commit = await asyncio.to_thread(_checkpoint_commit, self._repo, head, tree)
        return await self._pack(commit, known)

    async def close(self, known: Sequence[str]) -> Checkpoint:
        await self._pool.close()
        self._folder.cleanup()
        branch = self._lease.branch
        tip = await asyncio.to_thread(self._repo.branch_tip, branch) if branch else None
        return await self._pack(tip or self._lease.commit, known)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None) -> int:
        self._processes.append(await self._workspace.spawn(argv, env))
        return len(self._processes) - 1

    async def write_stdin(self, number: int, data: bytes) -> None:
        """Write to a process's stdin, or close it if `data` is empty."""
        stdin = self._processes[number].stdin
        if data:
            stdin.write(data)
            await stdin.drain()
        else:
            stdin.close()

    async def read_stdout(self, number: int) -> bytes:
        return await self._processes[number].stdout.read(_CHUNK_BYTES)

    async def wait(self, number: int) -> CommandResult:
        return await self._processes[number].wait()

    async def kill(self, number: int) -> None:
        await self._processes[number].kill()

    async def _pack(self, commit: str, known: Sequence[str]) -> Checkpoint:
        if commit in known:
            return commit, b""
        return commit, await asyncio.to_thread(pack, self._repo.git, [commit], known)


@lru_cache(maxsize=1)  # Unchanged files must give the same commit, so that nothing is sent.
def _checkpoint_commit(repo: Repo, head: str, tree: str) -> str:
    if tree == tree_of(repo.git, head):
        return head
    return Worktree(repo, repo.root, repo.common_dir / "index").commit(tree, "Checkpoint", head)
