"""Keeps sandboxes that are as good as new, since starting one costs more than most commands."""

import asyncio

from gitteam.sandbox.base import Sandbox, SandboxKind, Spec


class IdleSandboxes:
    def __init__(self, kind: SandboxKind) -> None:
        self._kind = kind
        self._in_use: dict[Sandbox, tuple[str, Spec]] = {}
        self._idle: dict[str, tuple[Spec, Sandbox]] = {}

    async def get(self, place: str, spec: Spec) -> Sandbox:
        """`place` names the folders behind the spec, which a sandbox holds on to."""
        its_spec, sandbox = self._idle.pop(place, (None, None))
        if sandbox and not (its_spec == spec and sandbox.alive):
            await sandbox.stop()
            sandbox = None
        sandbox = sandbox or await self._kind.start(spec)
        self._in_use[sandbox] = (place, spec)
        return sandbox

    async def put_back(self, sandbox: Sandbox) -> None:
        """Ends its processes."""
        if sandbox not in self._in_use:
            return
        place, spec = self._in_use.pop(sandbox)
        # Cleaning the worktree removes the mount points in it, and their mounts with them.
        mounts_in_tree = any(spec.cwd in mount.target.parents for mount in spec.mounts)
        if not mounts_in_tree and await sandbox.reset():
            self._idle[place] = (spec, sandbox)
        else:
            await sandbox.stop()

    async def close(self) -> None:
        idle, self._idle = self._idle, {}
        await asyncio.gather(*(sandbox.stop() for _, sandbox in idle.values()))
