"""Running a program in a sandbox, with a deadline and a bound on what it prints."""

import asyncio
import os
import signal
import socket
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.sandbox.base import Child, Sandbox
from gitteam.secrets import Secrets
from gitteam.storage import write_atomically
from gitteam.workspace.base import CommandResult

OUTPUT_LIMIT = 30_000
_LOG_LIMIT = 2 << 20
_PIPE_CAPACITY = 1 << 20
_LONGEST_LINE = 64 << 20
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class _Capture:
    """A pipe, of which the start and the end are kept.

    It is read until its last writer is gone, so a server left in the background can go on logging.
    """

    def __init__(self, closing: ExitStack) -> None:
        self._reader, self.writer = os.pipe()
        closing.callback(os.close, self.writer)
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._open = True
        os.set_blocking(self._reader, False)
        asyncio.get_running_loop().add_reader(self._reader, self._read)

    def text(self) -> str:
        self._read()
        gap = f"\n[... {self._dropped} bytes left out ...]\n" if self._dropped else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")

    def _read(self) -> None:
        with suppress(BlockingIOError):
            if self._open and (data := os.read(self._reader, _PIPE_CAPACITY)):
                self._keep(data)
            elif self._open:
                self._open = False
                asyncio.get_running_loop().remove_reader(self._reader)
                os.close(self._reader)

    def _keep(self, data: bytes) -> None:
        room = _LOG_LIMIT // 2 - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        excess = max(0, len(self._tail) - _LOG_LIMIT // 2)
        self._dropped += excess
        del self._tail[:excess]


@dataclass
class Command:
    """A program that has started."""

    child: Child
    secrets: Secrets
    output: _Capture
    errors: _Capture | None
    started: float

    @classmethod
    async def start(
        cls,
        sandbox: Sandbox,
        argv: Sequence[str],
        env: Mapping[str, str],
        secrets: Secrets,
        *,
        stdin: bytes = b"",
        keep_apart: bool = False,
    ) -> "Command":
        with ExitStack() as closing:
            output = _Capture(closing)
            errors = _Capture(closing) if keep_apart else None
            stdio = (_holding(stdin, closing), output.writer, (errors or output).writer)
            child = await sandbox.spawn(argv, env, stdio)
        return cls(child, secrets, output, errors, time.monotonic())

    async def finish(self, timeout: float | None, log: Path | None = None) -> CommandResult:
        """Wait for its exit, though not for children that still hold its output."""
        code = None
        try:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(self.child.wait(), timeout)
        finally:
            if code is None:
                await self.child.kill()
        output, errors = self.output.text(), self.errors.text() if self.errors else ""
        if log:
            await asyncio.to_thread(self._write_log, log, output + errors)
        exit_code = 124 if code is None else 128 - code if code < 0 else code
        return CommandResult(
            exit_code=exit_code,
            output=_clipped(self.secrets.hide_known(output)),
            stderr=_clipped(self.secrets.hide_known(errors)),
            timed_out=code is None,
            killed=exit_code - 128 in _FROM_OUTSIDE,
            seconds=time.monotonic() - self.started,
        )

    def _write_log(self, log: Path, text: str) -> None:
        write_atomically(log, self.secrets.redact(text).encode())


@dataclass(frozen=True)
class Conversation:
    """The `Process` of the Workspace seam."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _command: Command
    _stdout_end: asyncio.StreamWriter

    @classmethod
    async def start(
        cls, sandbox: Sandbox, argv: Sequence[str], env: Mapping[str, str], secrets: Secrets
    ) -> "Conversation":
        (our_in, their_in), (our_out, their_out) = socket.socketpair(), socket.socketpair()
        with ExitStack() as closing, their_in, their_out:
            errors = _Capture(closing)
            stdio = (their_in.fileno(), their_out.fileno(), errors.writer)
            child = await sandbox.spawn(argv, env, stdio)
        _, stdin = await asyncio.open_connection(sock=our_in)
        stdout, stdout_end = await asyncio.open_connection(sock=our_out, limit=_LONGEST_LINE)
        command = Command(child, secrets, errors, None, time.monotonic())
        return cls(stdin, stdout, command, stdout_end)

    async def wait(self) -> CommandResult:
        await self._command.child.wait()
        return await self._command.finish(None)

    async def kill(self) -> None:
        await self._command.child.kill()
        self.stdin.close()
        self._stdout_end.close()


def _holding(data: bytes, closing: ExitStack) -> int:
    """A descriptor from which `data` can be read at any pace."""
    file = closing.enter_context(tempfile.TemporaryFile() if data else open(os.devnull, "r+b"))  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file.fileno()


def _clipped(text: str) -> str:
    if len(text) <= OUTPUT_LIMIT:
        return text
    head, tail = text[: OUTPUT_LIMIT // 3], text[-OUTPUT_LIMIT * 2 // 3 :]
    return f"{head}\n[... the middle of this output is left out ...]\n{tail}"
