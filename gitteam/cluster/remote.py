"""Implements `Workspace` on a node. A call that may change files saves them before it returns."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from gitteam.cluster.actors import Actor
from gitteam.cluster.mirror import LeaseBranch
from gitteam.cluster.worker import Checkpoint, Worker
from gitteam.git.objects import unpack
from gitteam.git.repo import Repo
from gitteam.secrets import Secrets
from gitteam.waiting import run_to_completion
from gitteam.workspace.approvals.asking import Approvals
from gitteam.workspace.approvals.record import Approved
from gitteam.workspace.base import CommandResult, Process, Snapshot, WorkspaceLost
from gitteam.workspace.local import LocalWorkspace
from gitteam.workspace.running.commands import MAX_LINE_BYTES, write_log

_T = TypeVar("_T")
_P = ParamSpec("_P")


def _on_node(
    method: Callable[Concatenate[LocalWorkspace, _P], Awaitable[_T]], *, save: bool = False
) -> Callable[Concatenate["RemoteWorkspace", _P], Coroutine[Any, Any, _T]]:
    """Make a method that calls `method` on the node. With `save`, it then takes a checkpoint."""

    async def call(self: "RemoteWorkspace", /, *args: _P.args, **options: _P.kwargs) -> _T:
        step: Awaitable[_T] = self.actor.call(Worker.on_workspace, method, *args, **options)
        return await (self._then_save(step) if save else step)

    return call


@dataclass(kw_only=True)
class RemoteWorkspace:
    root: str
    actor: Actor
    repo: Repo
    secrets: Secrets
    approvals: Approvals
    branch: LeaseBranch | None
    common_commits: list[str]
    """Both the node and the user have these commits."""
    send_commit: Callable[[str], Awaitable[None]]
    closed: bool = False
    _sent: Approved = field(default_factory=Approved)
    _saving: asyncio.Lock = field(default_factory=asyncio.Lock)

    resolve = _on_node(LocalWorkspace.resolve)
    read = _on_node(LocalWorkspace.read)
    glob = _on_node(LocalWorkspace.glob)
    grep = _on_node(LocalWorkspace.grep)
    new_surprises = _on_node(LocalWorkspace.new_surprises)
    write = _on_node(LocalWorkspace.write, save=True)
    _prepare = _on_node(LocalWorkspace.prepare, save=True)
    run_commit_hooks = _on_node(LocalWorkspace.run_commit_hooks, save=True)
    _run = _on_node(LocalWorkspace.run, save=True)
    _merge = _on_node(LocalWorkspace.merge, save=True)
    _make_readable = _on_node(LocalWorkspace.make_readable)
    _snapshot = _on_node(LocalWorkspace.snapshot)

    async def run(self, command: str, *, log: Path | None = None, **options: Any) -> CommandResult:
        await self._send_approved()
        if log:
            logged = self.actor.call(Worker.run_logged, command, **options)
            result, text = await self._then_save(logged)
            await asyncio.to_thread(write_log, log, text, self.secrets)
        else:
            result = await self._run(command, **options)
        return await self.approvals.after_command(result)

    async def prepare(self, *, refresh: bool = False) -> CommandResult:
        async def attempt() -> CommandResult:
            await self._send_approved()
            result = await self._prepare(refresh=refresh)
            await self.approvals.remember(await self.actor.call(Worker.approved))
            return result

        return await self.approvals.set_up(attempt)

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        return await RemoteProcess.start(self.actor, await self.actor.call(Worker.spawn, argv, env))

    async def merge(self, commit: str) -> list[str]:
        await self._send_approved()
        await self.send_commit(commit)
        self.common_commits.append(commit)
        return await self._merge(commit)

    async def make_readable(self, commit: str) -> None:
        await self.send_commit(commit)
        await self._make_readable(commit)

    async def snapshot(self, message: str) -> Snapshot:
        snapshot = await self._snapshot(message)
        await run_to_completion(self._save(Worker.checkpoint))
        return snapshot

    async def is_worth_giving_up(self) -> bool:
        return False  # The next task may go to another node.

    async def close(self) -> None:
        await run_to_completion(self._close())

    async def _close(self) -> None:
        try:
            with suppress(WorkspaceLost):  # Its last checkpoint is on the branch.
                await self._save(Worker.close)
        finally:
            await self._end()

    async def _send_approved(self) -> None:
        if (approved := await self.approvals.read()) != self._sent:
            await self.actor.call(Worker.set_approved, approved)
            self._sent = approved

    async def _then_save(self, step: Awaitable[_T]) -> _T:
        result = await step
        if self.branch:
            await run_to_completion(self._save(Worker.checkpoint))
        return result

    async def _save(self, method: Callable[[Worker, Sequence[str]], Awaitable[Checkpoint]]) -> None:
        async with self._saving:
            saved = [self.branch.tip] if self.branch and self.branch.tip else []
            commit, objects = await self.actor.call(method, self.common_commits + saved)
            await asyncio.to_thread(unpack, self.repo.git, objects)
            try:
                if self.branch:
                    await asyncio.to_thread(self.branch.move_to, commit)
            except WorkspaceLost:
                await self._end()
                raise

    async def _end(self) -> None:
        self.closed = True
        await self.actor.end()


@dataclass
class RemoteProcess:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _stdout_writer: asyncio.StreamWriter
    _actor: Actor
    _number: int
    _relays: list[asyncio.Task[None]]

    @classmethod
    async def start(cls, actor: Actor, number: int) -> Self:
        (our_in, their_in), (our_out, their_out) = socket.socketpair(), socket.socketpair()
        _, stdin = await asyncio.open_connection(sock=our_in)
        stdout, stdout_writer = await asyncio.open_connection(sock=our_out, limit=MAX_LINE_BYTES)
        relays = (_relay_input(actor, number, their_in), _relay_output(actor, number, their_out))
        return cls(stdin, stdout, stdout_writer, actor, number, [*map(asyncio.create_task, relays)])

    async def wait(self) -> CommandResult:
        return await self._actor.call(Worker.wait, self._number)

    async def kill(self) -> None:
        with suppress(WorkspaceLost):
            await self._actor.call(Worker.kill, self._number)
        self.stdin.close()
        self._stdout_writer.close()
        await asyncio.wait(self._relays)


async def _relay_input(actor: Actor, number: int, source: socket.socket) -> None:
    reader, end = await asyncio.open_connection(sock=source)
    with closing(end), suppress(WorkspaceLost, OSError):
        while data := await reader.read(MAX_LINE_BYTES):
            await actor.call(Worker.write_stdin, number, data)
        await actor.call(Worker.write_stdin, number, b"")


async def _relay_output(actor: Actor, number: int, target: socket.socket) -> None:
    _, writer = await asyncio.open_connection(sock=target)
    with closing(writer), suppress(WorkspaceLost, OSError):
        while data := await actor.call(Worker.read_stdout, number):
            writer.write(data)
            await writer.drain()
