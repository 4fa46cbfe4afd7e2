"""gitteam's end of the conversation with a supervisor."""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from gitteam.errors import GitteamError
from gitteam.sandbox.base import Stdio
from gitteam.sandbox.network.ports import forward
from gitteam.waiting import in_thread, to_its_end

PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-B")
SUPERVISOR = Path(__file__).with_name("supervisor.py")
_PATIENCE_SECONDS = 30


class _Request:
    """A request under way. For a command, this is the `Child`."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self.reply = asyncio.create_task(self._read_reply())

    async def _read_reply(self) -> int | None:
        with self._channel, suppress(OSError, ValueError, TypeError):
            return int(json.loads(await asyncio.get_running_loop().sock_recv(self._channel, 64)))
        return None

    async def wait(self) -> int:
        code = await asyncio.shield(self.reply)
        return -signal.SIGKILL if code is None else code

    async def kill(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        await asyncio.wait([self.reply], timeout=_PATIENCE_SECONDS)
        if not self.reply.done():
            self._channel.shutdown(socket.SHUT_RD)


class SupervisedSandbox:
    def __init__(
        self, process: asyncio.subprocess.Process, control: socket.socket, env: Mapping[str, str]
    ) -> None:
        self.shell = shutil.which("bash", path=os.defpath) or "/bin/sh"
        self._process = process
        self._control = control
        self._env = env
        self._silent = False
        self._forwards: list[asyncio.Server] = []

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str] | None = None,
        ports: Sequence[int] = (),
    ) -> Self:
        """Run `argv`, which ends in a supervisor. `env` is added to each command's."""
        starting = asyncio.create_task(cls._launch(argv, cwd, env or {}))
        try:
            sandbox = await to_its_end(starting)
            await sandbox._wait_until_ready()
            await sandbox._forward(ports)
        except BaseException:
            if not starting.cancelled() and not starting.exception():
                await starting.result().stop()
            raise
        return sandbox

    @classmethod
    async def _launch(cls, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Self:
        control, theirs = socket.socketpair()
        control.setblocking(False)
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=cwd,
                env={"LC_ALL": "C.UTF-8", **env},
                stdin=theirs.fileno(),
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
        return cls(process, control, env)

    @property
    def alive(self) -> bool:
        if self._silent:
            return False
        try:
            self._control.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio) -> _Request:
        request = _Request(await self._send(["spawn", list(argv), {**env, **self._env}], stdio))
        request.reply.add_done_callback(self._note_silence)
        return request

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        try:
            await self._ask("pause")
            yield
        finally:
            (await self._send(["resume"])).close()

    async def reset(self) -> bool:
        return bool(await self._ask("reset"))

    async def stop(self) -> None:
        for server in self._forwards:
            server.close()
        self._control.close()
        await to_its_end(self._reap())

    def _note_silence(self, reply: "asyncio.Task[int | None]") -> None:
        self._silent |= not reply.cancelled() and reply.result() is None

    async def _reap(self) -> None:
        try:
            await asyncio.wait_for(self._process.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            self._process.kill()

    async def _wait_until_ready(self) -> None:
        if not await asyncio.get_running_loop().sock_recv(self._control, 1):
            _, complaint = await self._process.communicate()
            last_line = os.fsdecode(complaint).strip().rpartition("\n")[2]
            raise GitteamError(f"The sandbox did not start: {last_line}")

    async def _forward(self, ports: Sequence[int]) -> None:
        for port in ports:
            with await self._send(["listen", port]) as channel:
                channel.settimeout(_PATIENCE_SECONDS)
                while passed := (await in_thread(socket.recv_fds, channel, 1, 1))[1]:
                    self._forwards.append(await forward(socket.socket(fileno=passed[0]), port))

    async def _ask(self, verb: str) -> int | None:
        request = _Request(await self._send([verb]))
        try:
            return await asyncio.wait_for(request.reply, _PATIENCE_SECONDS)
        except TimeoutError:
            await self.stop()
            return None

    async def _send(self, request: list[object], descriptors: Sequence[int] = ()) -> socket.socket:
        """When the supervisor is gone, the channel that this returns is simply at its end."""
        channel, theirs = socket.socketpair()
        channel.setblocking(False)
        with suppress(OSError):
            with theirs:
                socket.send_fds(self._control, [b"?"], [theirs.fileno(), *descriptors])
            line = json.dumps(request).encode() + b"\n"
            await asyncio.get_running_loop().sock_sendall(channel, line)
        return channel
