"""Hands out workspaces on this machine, and reuses their worktrees and sandboxes."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.sandbox.choice import choose_sandbox
from gitteam.sandbox.idle import IdleSandboxes
from gitteam.secrets import Secrets
from gitteam.waiting import in_thread, to_its_end
from gitteam.workspace.base import Lease
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.dependencies import INPUTS
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slots
from gitteam.workspace.history import Work
from gitteam.workspace.local import LocalWorkspace


async def open_pool(
    paths: TeamPaths, config: Config, secrets: Secrets, seen_at: Path | None = None
) -> "Pool":
    """`seen_at` is where worktrees are mounted, if not at the path of the checkout."""
    kind = await asyncio.to_thread(choose_sandbox, paths, config, INPUTS)
    return Pool(await asyncio.to_thread(Host.find, paths, config, secrets, kind, seen_at))


class Pool:
    machines = 1

    def __init__(self, host: Host) -> None:
        self._host = host
        self._slots = Slots(host.paths)
        self._shelf = IdleSandboxes(host.kind)
        self._open: list[LocalWorkspace] = []
        self._spare: asyncio.Task[None] | None = None

    @property
    def sandbox(self) -> str:
        return self._host.kind.name

    async def open(self, lease: Lease) -> LocalWorkspace:
        opened: list[LocalWorkspace] = []
        try:
            if lease.purpose == "task" and self._spare:
                await asyncio.wait([self._spare])
            await in_thread(self._begin, lease, opened)
        except BaseException:
            for workspace in opened:
                with suppress(GitteamError):
                    await workspace.close()
            raise
        self._open = [*(each for each in self._open if not each.closed), *opened]
        if lease.purpose == "task" and (not self._spare or self._spare.done()):
            self._spare = asyncio.create_task(in_thread(self._keep_a_spare, lease.commit))
        return opened[0]

    async def close(self) -> None:
        await to_its_end(self._close())

    async def _close(self) -> None:
        closing = [workspace.close() for workspace in self._open]
        results = await asyncio.gather(*closing, return_exceptions=True)
        if self._spare:
            await self._spare
        await self._shelf.close()
        for error in filter(None, results):
            raise error

    def _begin(self, lease: Lease, opened: list[LocalWorkspace]) -> None:
        """Hands the workspace over through `opened`, so that a cancelled caller can close it."""
        slot = self._slots.take(lease.purpose, lease.branch)
        slot = slot or self._slots.create(lease.purpose, lease.branch)
        opened.append(LocalWorkspace(Access(self._host, slot, lease), self._shelf))
        opened[0].begin()

    def _keep_a_spare(self, commit: str) -> None:
        """A task holds its worktree while it is in the gate, and its teammate starts the next."""
        with suppress(GitteamError, OSError):
            if not self._slots.has_free("task"):
                slot = self._slots.create("task", None)
                try:
                    Work(self._host.paths.repo, slot).begin(Lease(purpose="task", commit=commit))
                    slot.update(untouched_at=commit, made_by=os.getpid())
                finally:
                    slot.release()
