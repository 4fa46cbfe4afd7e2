"""The actor: one lease, in a process of its own on a node."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gitteam.cluster.branch import save_abandoned_work
from gitteam.cluster.mirror import CheckoutCopy, Mirror
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.objects import pack
from gitteam.git.refs import tree_of
from gitteam.paths import TeamPaths, data_home
from gitteam.secrets import Secrets
from gitteam.workspace.base import CommandResult, Lease, Process
from gitteam.workspace.files.worktree import Worktree
from gitteam.workspace.pool import open_pool

_CHUNK = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Project:
    """What a node is told of a run. It holds no credential that the config does not grant."""

    version: str
    name: str
    """Tells this clone and team from the others that use the cluster."""
    team: str
    root: Path
    object_format: str
    config: Config
    granted: Mapping[str, str]


@dataclass(frozen=True)
class Checkpoint:
    commit: str
    pack: bytes


class Worker:
    async def call(self, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        """The actor's one entrance, so that callers name methods with their types."""
        return await method(self, *args, **options)

    async def use(self, method: Callable[..., Awaitable[Any]], *args: Any, **options: Any) -> Any:
        return await method(self._workspace, *args, **options)

    async def join(self, project: Project) -> None:
        if (own := version("gitteam")) != project.version:
            raise GitteamError(
                f"A node of the cluster has gitteam {own}, and this is {project.version}.",
                "Install the same version on each.",
            )
        self._project = project
        folder = data_home() / "cluster" / project.name
        self._mirror = await asyncio.to_thread(Mirror, folder, project.object_format)

    async def is_furnished(self, digest: bytes) -> bool:
        return self._mirror.is_furnished(digest)

    async def furnish(self, objects: bytes, checkout: CheckoutCopy) -> None:
        await asyncio.to_thread(self._mirror.furnish, objects, checkout)

    async def commits(self) -> list[str]:
        return await asyncio.to_thread(self._mirror.commits)

    async def receive(self, objects: bytes, refs: Mapping[str, str]) -> None:
        await asyncio.to_thread(self._mirror.receive, objects, refs)

    async def open_pool(self) -> str:
        """Returns the name of the node's sandbox."""
        project, repo = self._project, self._mirror.repo
        os.environ.update(project.granted)
        self._paths = TeamPaths(repo, project.team)
        secrets = Secrets.granted(project.config, repo.root)
        self._pool = await open_pool(self._paths, project.config, secrets, project.root)
        return self._pool.sandbox

    async def open(self, lease: Lease) -> str:
        """Returns the workspace's root."""
        if lease.branch:
            await asyncio.to_thread(save_abandoned_work, self._paths)
        self._workspace = await self._pool.open(lease)
        self._lease = lease
        self._processes: list[Process] = []
        self._draft = ("", "", "")
        return self._workspace.root

    async def run_logged(self, command: str, /, **options: Any) -> tuple[CommandResult, str]:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "log")
            result = await self._workspace.run(command, log=log, **options)
            return result, log.read_bytes().decode()

    async def checkpoint(self, known: Sequence[str]) -> Checkpoint:
        """The files as a commit on the side, so that `git diff` there still shows them."""
        head, tree = await self._workspace.draft()
        if (head, tree) != self._draft[:2]:
            self._draft = (head, tree, await asyncio.to_thread(self._commit, head, tree))
        return await self._packed(self._draft[2], known)

    async def close(self, known: Sequence[str]) -> Checkpoint:
        await self._pool.close()
        branch = self._lease.branch
        tip = branch and await asyncio.to_thread(self._mirror.repo.branch_tip, branch)
        return await self._packed(tip or self._lease.commit, known)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None) -> int:
        self._processes.append(await self._workspace.spawn(argv, env))
        return len(self._processes) - 1

    async def feed(self, process: int, data: bytes) -> None:
        """No data ends the input."""
        stdin = self._processes[process].stdin
        if data:
            stdin.write(data)
            await stdin.drain()
        else:
            stdin.close()

    async def drain(self, process: int) -> bytes:
        return await self._processes[process].stdout.read(_CHUNK)

    async def wait(self, process: int) -> CommandResult:
        return await self._processes[process].wait()

    async def kill(self, process: int) -> None:
        await self._processes[process].kill()

    def _commit(self, head: str, tree: str) -> str:
        repo = self._mirror.repo
        if tree == tree_of(repo.git, head):
            return head
        return Worktree(repo, repo.root, repo.common_dir / "index").commit(tree, "Checkpoint", head)

    async def _packed(self, commit: str, known: Sequence[str]) -> Checkpoint:
        if commit in known:
            return Checkpoint(commit, b"")
        return Checkpoint(
            commit, await asyncio.to_thread(pack, self._mirror.repo.git, [commit], known)
        )
