"""Keeps clean sandboxes for reuse, because starting one takes longer than most commands."""

import asyncio

from gitteam.sandbox.base import Sandbox, SandboxKind, Spec


class IdleSandboxes:
    def __init__(self, kind: SandboxKind) -> None:
        self._kind = kind
        self._in_use: dict[Sandbox, tuple[str, Spec]] = {}
        self._idle: dict[str, tuple[Spec, Sandbox]] = {}

    async def get(self, key: str, spec: Spec) -> Sandbox:
        """Reuse the idle sandbox with this key and spec, or start one.

        A sandbox keeps the folders that it mounted, so `key` must change when they are recreated.
        """
        idle_spec, sandbox = self._idle.pop(key, (None, None))
        if sandbox and not (idle_spec == spec and sandbox.alive and sandbox.use_hosts(spec.hosts)):
            await sandbox.stop()
            sandbox = None
        if sandbox is None:
            sandbox = await self._kind.start(spec)
        self._in_use[sandbox] = (key, spec)
        return sandbox

    async def release(self, sandbox: Sandbox, *, reuse: bool = True) -> None:
        """Kill the sandbox's processes. With `reuse`, keep it if it is clean. Otherwise stop it."""
        if sandbox not in self._in_use:
            return
        key, spec = self._in_use.pop(sandbox)
        # Cleaning the worktree removes the mount points in it, and their mounts with them.
        mounts_in_tree = any(spec.cwd in mount.target.parents for mount in spec.mounts)
        if reuse and not mounts_in_tree and await sandbox.reset():
            self._idle[key] = (spec, sandbox)
        else:
            await sandbox.stop()

    async def close(self) -> None:
        idle, self._idle = self._idle, {}
        await asyncio.gather(*(sandbox.stop() for _, sandbox in idle.values()))
