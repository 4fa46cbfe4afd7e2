"""Runs a program in a sandbox, with a time limit and a limit on its output."""

import asyncio
import os
import signal
import socket
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.secrets import Secrets
from gitteam.storage import write_atomically
from gitteam.waiting import in_thread
from gitteam.workspace.base import CommandResult
from gitteam.workspace.running.long_output import OUTPUT_LIMIT, without_middle
from gitteam.workspace.running.watch import Watch, WatchedChild

MAX_LINE_BYTES = 64 << 20
_LOG_LIMIT = 2 << 20
_PIPE_CAPACITY = 1 << 20
_NOT_KEPT = "were not kept. To get them, run the command again with its output sent to a file."
_TIMEOUT_EXIT_CODE = 124
_EXTERNAL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class _OutputPipe:
    """Reads a pipe, and keeps the start and the end of what is written to it.

    It reads until the last writer is gone, so a server left in the background can go on logging.
    """

    def __init__(self, cleanup: ExitStack) -> None:
        self._reader, self.writer = os.pipe()
        cleanup.callback(os.close, self.writer)
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._open = True
        os.set_blocking(self._reader, False)
        asyncio.get_running_loop().add_reader(self._reader, self._read)

    def text(self) -> str:
        self._read()
        gap = f"\n[{self._dropped:,} bytes {_NOT_KEPT}]\n" if self._dropped else ""
        return (self._head + gap.encode() + self._tail).decode(errors="replace")

    def _read(self) -> None:
        if not self._open:
            return
        with suppress(BlockingIOError):
            if data := os.read(self._reader, _PIPE_CAPACITY):
                self._keep(data)
            else:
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
    child: WatchedChild
    secrets: Secrets
    output: _OutputPipe
    errors: _OutputPipe | None = None

    @classmethod
    async def start(
        cls,
        watch: Watch,
        argv: Sequence[str],
        env: Mapping[str, str],
        secrets: Secrets,
        stdin: bytes = b"",
        separate_stderr: bool = False,
    ) -> "Command":
        with ExitStack() as cleanup:
            output = _OutputPipe(cleanup)
            errors = _OutputPipe(cleanup) if separate_stderr else None
            stdio = (_input_descriptor(stdin, cleanup), output.writer, (errors or output).writer)
            child = await watch.spawn(argv, env, stdio)
        return cls(child, secrets, output, errors)

    async def finish(
        self,
        timeout: float | None,
        log: Path | None = None,
        save: Callable[[str], str] | None = None,
    ) -> CommandResult:
        """Wait for the program to exit, but not for children that keep its output open.

        `save` stores an output that has to be cut, and returns where.
        """
        code = None
        try:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(self.child.wait(), timeout)
        finally:
            if code is None:
                await self.child.kill()
        exit_code = _TIMEOUT_EXIT_CODE if code is None else shell_exit_code(code)
        # With a separate stderr, a program reads the output.
        caps = await self.child.report(exit_code, is_shown=not self.errors)
        output = self.output.text()
        errors = self.errors.text() if self.errors else ""
        if caps.text and self.errors:
            errors = f"{errors}\n{caps.text}".lstrip("\n")
        elif caps.text:
            output = f"{output.rstrip()}\n{caps.text}".lstrip("\n")
        if log:
            await asyncio.to_thread(write_log, log, output + errors, self.secrets)
        output, saved_at = self.secrets.redact_known(output), ""
        if save and len(output) > OUTPUT_LIMIT:
            saved_at = await in_thread(save, output)
        return CommandResult(
            exit_code=exit_code or int(caps.fails),
            output=without_middle(output, saved_at),
            stderr=without_middle(self.secrets.redact_known(errors)),
            timed_out=code is None,
            killed=exit_code - 128 in _EXTERNAL_SIGNALS and not caps.text,
        )


@dataclass
class LocalProcess:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    _stdout_writer: asyncio.StreamWriter
    _child: WatchedChild
    _command: Command

    @classmethod
    async def start(
        cls, watch: Watch, argv: Sequence[str], env: Mapping[str, str], secrets: Secrets
    ) -> "LocalProcess":
        (our_in, their_in), (our_out, their_out) = socket.socketpair(), socket.socketpair()
        with ExitStack() as cleanup, their_in, their_out:
            errors = _OutputPipe(cleanup)
            stdio = (their_in.fileno(), their_out.fileno(), errors.writer)
            child = await watch.spawn(argv, env, stdio)
        _, stdin = await asyncio.open_connection(sock=our_in)
        stdout, stdout_writer = await asyncio.open_connection(sock=our_out, limit=MAX_LINE_BYTES)
        return cls(stdin, stdout, stdout_writer, child, Command(child, secrets, errors))

    async def wait(self) -> CommandResult:
        await self._child.wait()  # Unlike `finish`, this kills nothing when it is cancelled.
        return await self._command.finish(None)

    async def kill(self) -> None:
        await self._child.kill()
        self.stdin.close()
        self._stdout_writer.close()


def write_log(log: Path, text: str, secrets: Secrets) -> None:
    write_atomically(log, secrets.redact(text).encode(), durable=False)


def shell_exit_code(code: int) -> int:
    """Report death by signal N, which `Child.wait` returns as -N, as 128 + N like a shell."""
    return 128 - code if code < 0 else code


def _input_descriptor(data: bytes, cleanup: ExitStack) -> int:
    """Return a descriptor that reads `data`. It is a file, because a pipe could fill up."""
    file = cleanup.enter_context(tempfile.TemporaryFile() if data else open(os.devnull, "r+b"))  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file.fileno()
