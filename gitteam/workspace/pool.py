"""Opens workspaces on this machine, and reuses their worktrees and sandboxes."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from gitteam.clock import awake_time
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.sandbox.choice import choose_sandbox
from gitteam.sandbox.idle import IdleSandboxes
from gitteam.secrets import Secrets
from gitteam.waiting import in_thread, run_to_completion
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.approvals.users_files import users_files
from gitteam.workspace.base import Lease, Refusal, Workspace
from gitteam.workspace.environment.dependencies import SETUP_INPUTS
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.size import is_large
from gitteam.workspace.files.slots import Slot, Slots
from gitteam.workspace.history import WorktreeHistory
from gitteam.workspace.local import LocalWorkspace
from gitteam.workspace.recovery import restore_slot

_LONGEST_WAIT_FOR_A_SLOT_SECONDS = 2.0
_POLL_SECONDS = 0.02


async def open_pool(
    paths: TeamPaths,
    config: Config,
    secrets: Secrets,
    approvals: Approvals | None = None,
    mount_path: Path | None = None,
    image_commit: str | None = None,
) -> "Pool":
    """Open a pool that mounts worktrees at `mount_path`, by default the path of the checkout.

    A cluster's node is told the `image_commit`, since only the user's machine knows the approvals.
    """
    approvals, refusal = approvals or Approvals.of(paths, config), None
    if image_commit is None:
        image_commit, refusal = await choose_image_commit(paths, config, approvals)
    try:
        kind = await asyncio.to_thread(choose_sandbox, paths, config, SETUP_INPUTS, image_commit)
    except GitteamError as error:
        if not refusal:
            raise
        raise GitteamError(error.problem, f"{error.fix} {refusal.text}") from None
    host = await asyncio.to_thread(Host, paths, config, secrets, kind, mount_path, approvals)
    return Pool(host, Slots(paths))


async def choose_image_commit(
    paths: TeamPaths, config: Config, approvals: Approvals
) -> tuple[str, Refusal | None]:
    """Return the commit from which Docker builds, if it does. Ask about what that leaves out."""
    if config.sandbox != "docker" or config.image:
        return "", None
    from gitteam.workspace.approvals.image_commit import image_commit  # This loads Docker's SDK.

    repo, approved = paths.repo, await approvals.read()
    target = config.target or await in_thread(repo.current_branch)
    commit, refusal = await in_thread(image_commit, repo, target, approved, SETUP_INPUTS)
    await approvals.report([refusal] if refusal else [])
    return commit, refusal


async def close_all(workspaces: Iterable[Workspace]) -> None:
    """Close every workspace, even if some fail, and then raise the first error."""
    results = await asyncio.gather(*(each.close() for each in workspaces), return_exceptions=True)
    for error in filter(None, results):
        raise error


class Pool:
    machines = 1

    def __init__(self, host: Host, slots: Slots) -> None:
        self.sandbox = host.kind.name
        self._host = host
        self._slots = slots
        self._idle_sandboxes = IdleSandboxes(host.kind)
        self._open: list[LocalWorkspace] = []
        self._making_spare: asyncio.Task[None] | None = None
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """The leases of each purpose take their slots in order."""
        self._is_large = False
        self._learning = asyncio.Lock()
        self._has_learned = False

    def describe_sandbox(self) -> str:
        """Name the sandbox, its caps, and what it cannot enforce on this machine."""
        kind, caps = self._host.kind, self._host.caps
        gaps = (f"Not enforced: {gap}" for gap in kind.not_enforced)
        return "\n".join([kind.name, f"Caps for each workspace: {caps.summary}", *gaps])

    async def open(self, lease: Lease) -> LocalWorkspace:
        if lease.purpose == "task" and self._making_spare:
            await asyncio.wait([self._making_spare])
        opened: list[LocalWorkspace] = []
        deadline = awake_time() + _LONGEST_WAIT_FOR_A_SLOT_SECONDS
        try:
            async with self._queues[lease.purpose]:
                while awake_time() < deadline and await self._is_worth_waiting(lease.purpose):
                    await asyncio.sleep(_POLL_SECONDS)
                slot = await in_thread(self._take_slot, lease, opened)
            await in_thread(self._begin, opened[0], slot)
        except BaseException:
            with suppress(GitteamError):
                await run_to_completion(close_all(opened))
            raise
        self._open = [each for each in self._open if each.holds_slot] + opened
        if lease.purpose == "task" and (not self._making_spare or self._making_spare.done()):
            self._making_spare = asyncio.create_task(in_thread(self._make_spare, lease.commit))
        return opened[0]

    async def close(self) -> None:
        await run_to_completion(self._close())

    async def _close(self) -> None:
        try:
            await close_all(self._open)
        finally:
            if self._making_spare:
                await self._making_spare
            await self._idle_sandboxes.close()

    async def _learns_any(self, refusals: Sequence[Refusal]) -> bool:
        """Tell whether the user's own set-up or package managers use one of the refused hosts.

        A set-up that was lent or remembered has contacted nothing, and one with no dependency
        has not used its registry. This waits for a refusal, so that an offline start works.
        A person who attends the run is asked instead.
        """
        host = self._host
        hosts = [r.subject for r in refusals if r.scope == "setup_hosts" and not r.private]
        if not hosts or host.config.asks_person:
            return False
        hosts = (await host.approvals.read()).without_rejected(*hosts)
        async with self._learning:
            if hosts and not self._has_learned:
                if own := await in_thread(users_files, host.repo, host.target):
                    workspace = await self.open(Lease(purpose="scratch", commit=own.commit))
                    try:
                        await workspace.learn_hosts()
                    finally:
                        await workspace.close()
                self._has_learned = True
        return not set(hosts).isdisjoint((await host.approvals.read()).setup_hosts)

    async def _is_worth_waiting(self, purpose: str) -> bool:
        """Tell whether a large worktree may soon be free, which saves checking out another."""
        if not self._is_large:
            return False
        if purpose == "ci":
            frees_soon = await in_thread(self._slots.count, purpose) > 0
        else:
            frees_soon = any(each.closed and each.holds_slot for each in self._open)
        return frees_soon and not await in_thread(self._slots.has_free, purpose)

    def _take_slot(self, lease: Lease, opened: list[LocalWorkspace]) -> Slot:
        """Add the new workspace to `opened`, where even a cancelled caller can find it."""
        slot = self._slots.take(lease.purpose, lease.branch)
        opened.append(
            LocalWorkspace(self._host, slot, lease, self._idle_sandboxes, self._learns_any)
        )
        return slot

    def _begin(self, workspace: LocalWorkspace, slot: Slot) -> None:
        restore_slot(self._host.repo, slot)
        workspace.begin()
        self._is_large = is_large(slot.index)

    def _make_spare(self, commit: str) -> None:
        """Check out a worktree for the next task, since a task in the gate keeps its own.

        Where there are several large worktrees, such a task gives its own up instead.
        """
        with suppress(GitteamError, OSError):
            if self._is_large and self._slots.count("task") > 1:
                return
            if not self._slots.has_free("task"):
                with closing(self._slots.create("task", None)) as slot:
                    WorktreeHistory(self._host.repo, slot).begin(
                        Lease(purpose="task", commit=commit)
                    )
                    slot.update(untouched_at=commit, made_by=os.getpid())
