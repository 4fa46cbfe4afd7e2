"""Controls a sandbox by sending requests to its first process, which runs supervisor.py."""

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

import anyio
from anyio.abc import ByteStream, SocketStream

from gitteam.errors import GitteamError
from gitteam.sandbox.base import Stdio
from gitteam.sandbox.caps.limits import Caps
from gitteam.sandbox.caps.process_table import child_of
from gitteam.sandbox.caps.process_usage import ProcessUsage, hard_limits
from gitteam.sandbox.hosts.addresses import Address
from gitteam.sandbox.hosts.policy import HostPolicy
from gitteam.sandbox.network.gateway import Gateway
from gitteam.waiting import in_thread, run_to_completion

PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-B")
SUPERVISOR = Path(__file__).with_name("supervisor.py")
_TIMEOUT_SECONDS = 30


class SandboxNotStarted(GitteamError):
    is_machine_fault = True


class _Request:
    """Awaits the supervisor's reply to one request. For a command, it serves as the `Child`."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self.reply = asyncio.create_task(self._read_reply())

    async def _read_reply(self) -> int | None:
        with self._channel, suppress(OSError, ValueError, TypeError):
            line = await asyncio.get_running_loop().sock_recv(self._channel, 64)
            return int(json.loads(line))
        return None

    async def wait(self) -> int:
        code = await asyncio.shield(self.reply)
        return -signal.SIGKILL if code is None else code

    async def kill(self) -> None:
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        await asyncio.wait([self.reply], timeout=_TIMEOUT_SECONDS)
        if not self.reply.done():
            self._channel.shutdown(socket.SHUT_RD)


class SupervisedSandbox:
    def __init__(
        self,
        process: asyncio.subprocess.Process,
        control: socket.socket,
        env: Mapping[str, str],
        gateway: Gateway,
    ) -> None:
        self.shell = shutil.which("bash", path=os.defpath) or "/bin/sh"
        self._process = process
        self._control = control
        self._env = env
        self._unresponsive = False
        self._usage: ProcessUsage | None = None
        self._gateway = gateway
        gateway.lead_back_with(self._connect_inside)

    @classmethod
    async def start(
        cls, argv: Sequence[str], cwd: Path, env: Mapping[str, str], gateway: Gateway
    ) -> Self:
        """Run `argv`, which must start a supervisor. Every command also gets `env`."""
        starting = asyncio.create_task(cls._launch(argv, cwd, env, gateway))
        try:
            sandbox = await run_to_completion(starting)
            await sandbox._wait_until_ready()
            await sandbox._listen_inside()
        except BaseException:
            gateway.close()
            if not starting.cancelled() and not starting.exception():
                await starting.result().stop()
            raise
        return sandbox

    @classmethod
    async def _launch(
        cls, argv: Sequence[str], cwd: Path, env: Mapping[str, str], gateway: Gateway
    ) -> Self:
        control, supervisor_end = socket.socketpair()
        control.setblocking(False)
        with supervisor_end:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=cwd,
                env={"LC_ALL": "C.UTF-8", **env},
                stdin=supervisor_end.fileno(),
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
        return cls(process, control, env, gateway)

    @property
    def alive(self) -> bool:
        if self._unresponsive:
            return False
        try:
            self._control.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    async def limit(self, caps: Caps) -> ProcessUsage:
        if not self._usage:
            supervisor = await self._call("limit", hard_limits(caps)) or self._process.pid
            if supervisor == 1:  # That is its id in bubblewrap's namespace.
                supervisor = await in_thread(child_of, self._process.pid)
            temp = Path(self._env["TMPDIR"]) if "TMPDIR" in self._env else None
            self._usage = await in_thread(ProcessUsage, caps, supervisor, temp, self._is_busy)
        return self._usage

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio) -> _Request:
        env = self._gateway.with_variables({**env, **self._env})
        request = _Request(await self._send(["spawn", list(argv), env], stdio))
        request.reply.add_done_callback(self._check_reply)
        return request

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        try:
            await self._call("pause")
            yield
        finally:
            (await self._send(["resume"])).close()

    def use_hosts(self, hosts: HostPolicy | None) -> bool:
        return self._gateway.use_hosts(hosts)

    async def reset(self) -> bool:
        return bool(await self._call("reset"))

    async def stop(self) -> None:
        self._gateway.close()
        self._control.close()
        await run_to_completion(self._reap())

    async def _is_busy(self) -> bool:
        return bool(await self._call("is_busy"))

    def _check_reply(self, reply: "asyncio.Task[int | None]") -> None:
        if not reply.cancelled() and reply.result() is None:
            self._unresponsive = True

    async def _reap(self) -> None:
        try:
            await asyncio.wait_for(self._process.wait(), _TIMEOUT_SECONDS)
        except TimeoutError:
            self._process.kill()

    async def _wait_until_ready(self) -> None:
        if not await asyncio.get_running_loop().sock_recv(self._control, 1):
            _, stderr = await self._process.communicate()
            last_line = os.fsdecode(stderr).strip().rpartition("\n")[2]
            raise SandboxNotStarted(f"The sandbox did not start: {last_line}")

    async def _listen_inside(self) -> None:
        for port in self._gateway.ports_inside:
            for listener in await self._ask_for_sockets("listen", port):
                self._gateway.serve(listener)

    async def _connect_inside(self, address: Address, port: int) -> ByteStream | None:
        for connection in await self._ask_for_sockets("connect", str(address), port):
            with suppress(OSError, ValueError):  # The server may have hung up already.
                return await SocketStream.from_socket(connection)
        return None

    async def _ask_for_sockets(self, action: str, *arguments: object) -> list[socket.socket]:
        sockets: list[socket.socket] = []
        with await self._send([action, *arguments]) as channel:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                while True:
                    await anyio.wait_readable(channel)
                    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
                    if not descriptors:
                        return sockets
                    sockets.append(socket.socket(fileno=descriptors[0]))

    async def _call(self, action: str, *arguments: object) -> int | None:
        request = _Request(await self._send([action, *arguments]))
        try:
            return await asyncio.wait_for(request.reply, _TIMEOUT_SECONDS)
        except TimeoutError:
            await self.stop()
            return None

    async def _send(self, request: list[object], descriptors: Sequence[int] = ()) -> socket.socket:
        """Send a request and return the reply's socket, which reads EOF if the supervisor died."""
        channel, supervisor_end = socket.socketpair()
        channel.setblocking(False)
        with suppress(OSError):
            with supervisor_end:
                socket.send_fds(self._control, [b"?"], [supervisor_end.fileno(), *descriptors])
            line = json.dumps(request).encode() + b"\n"
            await asyncio.get_running_loop().sock_sendall(channel, line)
        return channel
