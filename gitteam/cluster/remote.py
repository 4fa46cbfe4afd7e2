"""A workspace on a node. A step that may change files ends once the user's branch has them."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from gitteam.cluster.actors import Actor
from gitteam.cluster.branch import LeaseBranch
from gitteam.cluster.worker import Checkpoint, Worker
from gitteam.git.objects import unpack
from gitteam.git.repo import Repo
from gitteam.secrets import Secrets
from gitteam.storage import write_atomically
from gitteam.waiting import to_its_end
from gitteam.workspace.base import CommandResult, Process, Search, Snapshot, WorkspaceLost
from gitteam.workspace.local import LocalWorkspace

_T = TypeVar("_T")
_P = ParamSpec("_P")
_LONGEST_LINE = 64 << 20


@dataclass(kw_only=True)
class RemoteWorkspace:
    root: str
    actor: Actor
    repo: Repo
    secrets: Secrets
    branch: LeaseBranch | None
    shared: list[str]
    """Commits that both the node and the user have."""
    send: Callable[[str], Awaitable[None]]
    closed: bool = False
    _saving: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def read(self, path: str) -> bytes:
        return await self._use(LocalWorkspace.read, path)

    async def glob(self, pattern: str, path: str = ".") -> list[str]:
        return await self._use(LocalWorkspace.glob, pattern, path)

    async def grep(self, search: Search) -> list[str]:
        return await self._use(LocalWorkspace.grep, search)

    async def write(self, path: str, data: bytes) -> None:
        await self._saved(self._use(LocalWorkspace.write, path, data))

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_apart: bool = False,
        log: Path | None = None,
    ) -> CommandResult:
        options: Any = {"timeout": timeout, "stdin": stdin, "env": env, "keep_apart": keep_apart}
        if not log:
            return await self._saved(self._use(LocalWorkspace.run, command, **options))
        result, text = await self._saved(self.actor.call(Worker.run_logged, command, **options))
        await asyncio.to_thread(lambda: write_atomically(log, self.secrets.redact(text).encode()))
        return result

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        return await RemoteProcess.start(self.actor, await self.actor.call(Worker.spawn, argv, env))

    async def prepare(self, *, refresh: bool = False) -> CommandResult:
        return await self._saved(self._use(LocalWorkspace.prepare, refresh=refresh))

    async def run_commit_hooks(self, message: str) -> tuple[CommandResult, str]:
        return await self._saved(self._use(LocalWorkspace.run_commit_hooks, message))

    async def merge(self, commit: str) -> list[str]:
        await self.send(commit)
        self.shared.append(commit)
        return await self._saved(self._use(LocalWorkspace.merge, commit))

    async def snapshot(self, message: str) -> Snapshot:
        snapshot = await self._use(LocalWorkspace.snapshot, message)
        await to_its_end(self._save(Worker.checkpoint))
        return snapshot

    async def close(self) -> None:
        await to_its_end(self._close())

    async def _close(self) -> None:
        try:
            with suppress(WorkspaceLost):  # Its last checkpoint is on the branch.
                await self._save(Worker.close)
        finally:
            await self._end()

    async def _use(
        self,
        method: Callable[Concatenate[LocalWorkspace, _P], Awaitable[_T]],
        *args: _P.args,
        **options: _P.kwargs,
    ) -> _T:
        result: _T = await self.actor.call(Worker.use, method, *args, **options)
        return result

    async def _saved(self, step: Awaitable[_T]) -> _T:
        result = await step
        if self.branch:
            await to_its_end(self._save(Worker.checkpoint))
        return result

    async def _save(self, take: Callable[[Worker, Sequence[str]], Awaitable[Checkpoint]]) -> None:
        async with self._saving:
            saved = [self.branch.tip] if self.branch and self.branch.tip else []
            checkpoint = await self.actor.call(take, self.shared + saved)
            try:
                await asyncio.to_thread(self._store, checkpoint)
            except WorkspaceLost:
                await self._end()
                raise

    def _store(self, checkpoint: Checkpoint) -> None:
        unpack(self.repo.git, checkpoint.pack)
        if self.branch:
            self.branch.move_to(checkpoint.commit)

    async def _end(self) -> None:
        self.closed = True
        await self.actor.end()


@dataclass
class RemoteProcess:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _stdout_end: asyncio.StreamWriter
    _actor: Actor
    _number: int
    _carriers: list[asyncio.Task[None]]

    @classmethod
    async def start(cls, actor: Actor, number: int) -> Self:
        (our_in, their_in), (our_out, their_out) = socket.socketpair(), socket.socketpair()
        _, stdin = await asyncio.open_connection(sock=our_in)
        stdout, stdout_end = await asyncio.open_connection(sock=our_out, limit=_LONGEST_LINE)
        carriers = (_carry_input(actor, number, their_in), _carry_output(actor, number, their_out))
        return cls(stdin, stdout, stdout_end, actor, number, [*map(asyncio.create_task, carriers)])

    async def wait(self) -> CommandResult:
        return await self._actor.call(Worker.wait, self._number)

    async def kill(self) -> None:
        with suppress(WorkspaceLost):
            await self._actor.call(Worker.kill, self._number)
        self.stdin.close()
        self._stdout_end.close()
        await asyncio.wait(self._carriers)


async def _carry_input(actor: Actor, number: int, source: socket.socket) -> None:
    reader, end = await asyncio.open_connection(sock=source)
    with closing(end), suppress(WorkspaceLost, OSError):
        while data := await reader.read(_LONGEST_LINE):
            await actor.call(Worker.feed, number, data)
        await actor.call(Worker.feed, number, b"")


async def _carry_output(actor: Actor, number: int, target: socket.socket) -> None:
    _, writer = await asyncio.open_connection(sock=target)
    with closing(writer), suppress(WorkspaceLost, OSError):
        while data := await actor.call(Worker.drain, number):
            writer.write(data)
            await writer.drain()
