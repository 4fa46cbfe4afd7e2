"""Starts a workspace's sandbox when it is first needed, and pauses it while the host works."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from gitteam.sandbox.base import Sandbox
from gitteam.sandbox.idle import IdleSandboxes
from gitteam.waiting import in_thread, run_to_completion
from gitteam.workspace.base import WorkspaceLost
from gitteam.workspace.environment import extra_files
from gitteam.workspace.environment.access import Access
from gitteam.workspace.environment.git_folder import GitFolder
from gitteam.workspace.environment.host import Host
from gitteam.workspace.files.slots import Slot
from gitteam.workspace.running.commands import Command
from gitteam.workspace.running.watch import Watch
from gitteam.workspace.setup import Setup


@dataclass
class OwnSandbox:
    _host: Host
    _slot: Slot
    _access: Access
    _git_folder: GitFolder
    _setup: Setup
    _watch: Watch
    _idle: IdleSandboxes
    current: Sandbox | None = None
    """This is None until the first command."""
    files_written: bool = False
    closed: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def touched(self) -> bool:
        """Tell whether a command has run in the workspace, or a file was written."""
        return self.files_written or bool(self.current)

    @property
    def mounted(self) -> dict[str, Path]:
        """Map paths in the worktree to the user's folders that commands see there."""
        return self._setup.overlays | self._access.granted_in_checkout

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        async with self.lock:
            if self.closed:
                raise WorkspaceLost("The workspace is closed.")
            yield

    def paused(self) -> AbstractAsyncContextManager[None]:
        return self.current.paused() if self.current else nullcontext()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Sandbox]:
        """Start the sandbox if needed, and hold the lock so that nothing pauses it meanwhile."""
        async with self.locked():
            if self.current and not self.current.alive:
                await run_to_completion(self.release())
            if self.current and self.current.alive:
                await in_thread(self._git_folder.objects.update)
            else:
                await in_thread(self._prepare_mounts)
                spec = self._access.spec(self._setup.overlays)
                self.current = await self._idle.get(self._slot.state.generation, spec)
                await run_to_completion(self._watch.follow(self.current))
            yield self.current

    async def start_command(
        self,
        command: str,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        separate_stderr: bool = False,
    ) -> Command:
        async with self.running() as sandbox:
            argv, env = [sandbox.shell, "-c", command], self._access.environment(env)
            return await Command.start(
                self._watch, argv, env, self._host.secrets, stdin, separate_stderr
            )

    async def release(self, *, reuse: bool = True) -> None:
        if self.current:
            await self._idle.release(self.current, reuse=reuse)

    def _prepare_mounts(self) -> None:
        self._setup.drop_overlays_on_tracked_files()
        extra_files.make_mount_points(self._host, self._slot, self.mounted)
        self._git_folder.update()
        self._git_folder.objects.update()
