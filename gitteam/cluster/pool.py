"""Opens workspaces on a cluster, and sends each node the commits that it lacks."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Self, TypeVar

from gitteam.board.board import Board
from gitteam.cluster.actors import Actor, connect, nodes
from gitteam.cluster.mirror import CheckoutCopy, LeaseBranch, Mirror
from gitteam.cluster.remote import RemoteWorkspace
from gitteam.cluster.worker import Project, Worker
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.git.objects import object_format, pack
from gitteam.paths import TeamPaths
from gitteam.secrets import Secrets
from gitteam.waiting import run_to_completion
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.base import Lease, WorkspaceLost
from gitteam.workspace.cleanup import save_abandoned_work
from gitteam.workspace.pool import choose_image_commit, close_all

_PLACEMENT_RETRIES = 3
_T = TypeVar("_T")


async def _retrying(place: Callable[[], Awaitable[_T]]) -> _T:
    """Try again if the node is lost: until Ray notices a dead node, it may place work there."""
    for _ in range(_PLACEMENT_RETRIES):
        with suppress(WorkspaceLost):
            return await place()
    return await place()


class ClusterPool:
    def __init__(
        self, paths: TeamPaths, config: Config, secrets: Secrets, approvals: Approvals, address: str
    ) -> None:
        """Connect to the cluster. This blocks."""
        self._repo = repo = paths.repo
        self._secrets, self._approvals = secrets, approvals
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
            secrets=secrets.without_api_keys(),
        )
        self._sending: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Each node has a lock, so that workspaces which start together need only one transfer."""
        self._open: list[RemoteWorkspace] = []
        connect(address)
        self.machines = max(1, sum(nodes().values()))
        self.sandbox = ""
        save_abandoned_work(paths)

    @classmethod
    async def join(
        cls, paths: TeamPaths, config: Config, secrets: Secrets, approvals: Approvals, address: str
    ) -> Self:
        """Connect and try one node, so that a cluster which cannot do the work fails at once."""
        pool = await asyncio.to_thread(cls, paths, config, secrets, approvals, address)
        image_commit, _ = await choose_image_commit(paths, config, approvals)
        pool._project = replace(pool._project, image_commit=image_commit)
        try:
            pool.sandbox = await _retrying(pool._find_sandbox)
        except (WorkspaceLost, ImportError) as error:
            raise GitteamError(
                f"gitteam does not start on the cluster. {error}",
                "Install git and gitteam on the head and each node, in Ray's Python.",
            ) from None
        return pool

    async def open(self, lease: Lease) -> RemoteWorkspace:
        return await _retrying(lambda: self._place(lease))

    async def close(self) -> None:
        await run_to_completion(close_all([each for each in self._open if not each.closed]))

    async def _find_sandbox(self) -> str:
        async with self._new_actor(for_ci=False) as (actor, _):
            sandbox = await actor.call(Worker.open_pool)
        await actor.end()
        return sandbox

    async def _place(self, lease: Lease) -> RemoteWorkspace:
        branch, refs = None, {"refs/gitteam/latest": lease.commit}
        if lease.base:
            refs["refs/gitteam/base"] = lease.base
        if lease.branch:
            branch = await asyncio.to_thread(LeaseBranch, self._repo, lease.branch, lease.commit)
            # The name is new each time, so that no node resumes files that it kept from before.
            lease = replace(lease, branch=f"{lease.branch}-{os.urandom(4).hex()}")
            if branch.tip:
                refs[f"refs/heads/{lease.branch}"] = branch.tip
        async with self._new_actor(for_ci=lease.purpose == "ci") as (actor, node):
            await self._send(actor, node, refs)
            workspace = RemoteWorkspace(
                root=await actor.call(Worker.open, lease),
                actor=actor,
                repo=self._repo,
                secrets=self._secrets,
                approvals=self._approvals,
                branch=branch,
                common_commits=list(refs.values()),
                send_commit=lambda commit: self._send(actor, node, {"refs/gitteam/latest": commit}),
            )
        self._open = [*(each for each in self._open if not each.closed), workspace]
        return workspace

    @asynccontextmanager
    async def _new_actor(self, *, for_ci: bool) -> AsyncIterator[tuple[Actor, str]]:
        """Yield an actor and its node's id, with the checkout sent. End it if the block fails."""
        actor, checkout = Actor(), self._checkout
        try:
            node = await actor.place(self._project.config, for_ci=for_ci)
            await actor.call(Worker.join, self._project)
            async with self._sending[node]:
                if not await actor.call(Worker.on_mirror, Mirror.has_checkout, checkout.digest):
                    objects = await self._pack_for(actor, [checkout.head, *checkout.tags.values()])
                    await actor.call(Worker.on_mirror, Mirror.update_checkout, objects, checkout)
            if image_commit := self._project.image_commit:
                await self._send(actor, node, {"refs/gitteam/image": image_commit})
            yield actor, node
        except BaseException:
            await actor.end()
            raise

    async def _send(self, actor: Actor, node: str, refs: Mapping[str, str]) -> None:
        """Send `refs` and also the target, which commands in the workspace may compare against."""
        target = self._project.config.target
        if target and (tip := await asyncio.to_thread(self._repo.branch_tip, target)):
            refs = {**refs, f"refs/heads/{target}": tip}
        async with self._sending[node]:
            objects = await self._pack_for(actor, list(refs.values()))
            await actor.call(Worker.on_mirror, Mirror.receive, objects, refs)

    async def _pack_for(self, actor: Actor, wanted: list[str]) -> bytes:
        theirs = await actor.call(Worker.on_mirror, Mirror.commits)
        return await asyncio.to_thread(pack, self._repo.git, wanted, theirs)
