"""Hands out workspaces on a cluster, and sends each node the commits that it lacks."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Self

from gitteam.board.board import Board
from gitteam.cluster.actors import Actor, connect, nodes
from gitteam.cluster.branch import LeaseBranch, save_abandoned_work
from gitteam.cluster.mirror import CheckoutCopy
from gitteam.cluster.remote import RemoteWorkspace
from gitteam.cluster.worker import Project, Worker
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.objects import object_format, pack
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.waiting import to_its_end
from gitteam.workspace.base import Lease, WorkspaceLost

_SPARE_PLACEMENTS = 3


class ClusterPool:
    def __init__(self, paths: TeamPaths, config: Config, secrets: Secrets, address: str) -> None:
        """Blocks."""
        self._repo = repo = paths.repo
        self._secrets = secrets
        self._checkout = CheckoutCopy.of(repo, config)
        granted = (*config.env, *config.setup_env)
        self._project = Project(
            version=version("gitteam"),
            name=f"{Board(paths).clone_id}-{paths.team}",
            team=paths.team,
            root=repo.root,
            object_format=object_format(repo.git),
            config=replace(config, target=config.target or repo.current_branch()),
            granted={name: os.environ[name] for name in granted if name in os.environ},
        )
        self._sending: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """One for each node, so that workspaces which start together need one transfer."""
        self._open: list[RemoteWorkspace] = []
        connect(address)
        self.machines = max(1, sum(nodes().values()))
        self.sandbox = ""
        save_abandoned_work(paths)

    @classmethod
    async def join(cls, paths: TeamPaths, config: Config, secrets: Secrets, address: str) -> Self:
        """Tries one node, so that a cluster which cannot do the work says so at once."""
        pool = await asyncio.to_thread(cls, paths, config, secrets, address)
        try:
            async with pool._worker(for_ci=False) as (actor, _):
                pool.sandbox = await actor.call(Worker.open_pool)
        except (WorkspaceLost, ImportError) as error:
            raise GitteamError(
                f"gitteam does not start on the cluster. {error}",
                "Install git and gitteam on the head and each node, in Ray's Python.",
            ) from None
        await actor.end()
        return pool

    async def open(self, lease: Lease) -> RemoteWorkspace:
        # Until Ray has noticed that a node is dead, it may place more work there.
        for _ in range(_SPARE_PLACEMENTS):
            with suppress(WorkspaceLost):
                return await self._place(lease)
        return await self._place(lease)

    async def close(self) -> None:
        closing = [workspace.close() for workspace in self._open if not workspace.closed]
        for error in filter(
            None, await to_its_end(asyncio.gather(*closing, return_exceptions=True))
        ):
            raise error

    async def _place(self, lease: Lease) -> RemoteWorkspace:
        branch, refs = None, {"refs/gitteam/latest": lease.commit}
        if lease.base:
            refs["refs/gitteam/base"] = lease.base
        if lease.branch:
            branch = await asyncio.to_thread(LeaseBranch, self._repo, lease.branch, lease.commit)
            # A new name each time, so that no node resumes files that it kept from before.
            lease = replace(lease, branch=f"{lease.branch}-{os.urandom(4).hex()}")
            refs |= {f"refs/heads/{lease.branch}": branch.tip} if branch.tip else {}
        async with self._worker(for_ci=lease.purpose == "ci") as (actor, node):
            await self._send(actor, node, refs)
            await actor.call(Worker.open_pool)
            workspace = RemoteWorkspace(
                root=await actor.call(Worker.open, lease),
                actor=actor,
                repo=self._repo,
                secrets=self._secrets,
                branch=branch,
                shared=list(refs.values()),
                send=lambda commit: self._send(actor, node, {"refs/gitteam/latest": commit}),
            )
        self._open = [*(each for each in self._open if not each.closed), workspace]
        return workspace

    @asynccontextmanager
    async def _worker(self, *, for_ci: bool) -> AsyncIterator[tuple[Actor, str]]:
        """One on a furnished node, with that node's id. It ends if the block fails."""
        actor, checkout = Actor(), self._checkout
        try:
            node = await actor.place(self._project.config, for_ci=for_ci)
            await actor.call(Worker.join, self._project)
            async with self._sending[node]:
                if not await actor.call(Worker.is_furnished, checkout.digest):
                    objects = await self._lacking(actor, [checkout.head, *checkout.tags.values()])
                    await actor.call(Worker.furnish, objects, checkout)
            yield actor, node
        except BaseException:
            await actor.end()
            raise

    async def _send(self, actor: Actor, node: str, refs: Mapping[str, str]) -> None:
        """With the target, which commands in the workspace may compare against."""
        target = self._project.config.target
        if tip := target and await asyncio.to_thread(self._repo.branch_tip, target):
            refs = {**refs, f"refs/heads/{target}": tip}
        async with self._sending[node]:
            await actor.call(Worker.receive, await self._lacking(actor, [*refs.values()]), refs)

    async def _lacking(self, actor: Actor, wanted: list[str]) -> bytes:
        theirs = await actor.call(Worker.commits)
        return await asyncio.to_thread(pack, self._repo.git, wanted, theirs)
