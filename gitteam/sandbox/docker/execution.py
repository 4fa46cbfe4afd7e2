"""Runs one command in a container whose image may have nothing but `sh` and `cat`.

The engine cannot kill a command. If the command's children keep its output open, the engine also
reports its exit late and then breaks their pipes. So a wrapper shell runs the command and stays for
as long as anything writes. It adds reports to the output: first its process id, then the exit code
on both stdout and stderr.
"""

import asyncio
import os
import re
import select
import signal
import socket
import termios
import threading
import tty
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from pathlib import Path

from docker.utils.socket import frames_iter

from gitteam.sandbox.base import Stdio
from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container
from gitteam.waiting import in_thread, run_to_completion

_RESIZE_SECONDS = 0.25
_TIMEOUT_SECONDS = 45
_DIGITS = 8
_WRAPPER = r"""
report() {{ printf '\377%s%0{digits}d' {token} "$1"; }}
keep_alive() {{ trap : HUP INT TERM; }}
relay() {{ trap '' HUP INT TERM; exec cat; }}
run() {{
    keep_alive
    (PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH:$HOME/.local/bin"; exec "$@" {merge})
    set -- $?; report "$1"; report "$1" >&2
}}
keep_alive; report $$
if [ -t 0 ]; then run "$@"; exit; fi
{{ keep_alive; run "$@" 2>&1 >&3 3>&- | relay >&2 3>&-; }} 3>&1 | relay
"""
# Stops a session's processes and their descendants until no new one appears, then kills them all.
# It never forks, so it works even when the container is at its process limit.
_KILL = """
found=" $1 " before=
while [ "$found" != "$before" ]; do
    before=$found
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        pid=${line%% *}
        set -f; set -- ${line##*) }; set +f
        case $found in
            *" $pid "*) ;;
            *" $2 "* | *" $4 "*) kill -STOP "$pid"; found="$found$pid " ;;
        esac
    done
done
kill -KILL $found; :
"""


class ReportParser:
    """Separates the wrapper's reports from the output of one stream, which arrives in chunks."""

    def __init__(self, token: str, on_number: Callable[[int], None]) -> None:
        self._prefix = b"\xff" + token.encode()
        self._pattern = re.compile(self._prefix + rb"(\d{%d})" % _DIGITS)
        self._on_number = on_number
        self._pending = b""

    def feed(self, data: bytes, write: Callable[[bytes], None]) -> None:
        *pieces, rest = self._pattern.split(self._pending + data)
        for text, number in zip(pieces[::2], pieces[1::2], strict=True):
            write(text)
            self._on_number(int(number))
        # The chunk may end in the middle of a report. Keep that part for the next call.
        cut = rest.rfind(b"\xff", -len(self._prefix) - _DIGITS)
        if cut < 0 or not self._prefix.startswith(rest[cut : cut + len(self._prefix)]):
            cut = len(rest)
        write(rest[:cut])
        self._pending = rest[cut:]


class Execution:
    """Implements `Child`. Threads copy its streams, because they may be regular files."""

    def __init__(self, container: Container, pause_lock: asyncio.Lock) -> None:
        self._container = container
        self._pause_lock = pause_lock
        self._reported: list[int] = []
        self._started = threading.Event()
        self._exit_code: Future[int] = Future()
        self._exit_code.set_running_or_notify_cancel()

    async def start(
        self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio, cwd: Path
    ) -> None:
        """Start the command and wait for its process id. Without a container, it ends as killed."""
        await self._call_or_remove(partial(self._start, argv, env, stdio, cwd))

    async def wait(self) -> int:
        return await asyncio.wrap_future(self._exit_code)

    async def kill(self) -> None:
        if self._reported and not self._exit_code.done():
            pid = self._reported[0]
            await self._call_or_remove(partial(self._container.run, _KILL, str(pid)))

    async def _call_or_remove(self, call: Callable[[], object]) -> None:
        """Call the engine. If that fails, as at a resource limit, remove the whole container."""
        async with self._pause_lock:
            try:
                await run_to_completion(asyncio.wait_for(asyncio.to_thread(call), _TIMEOUT_SECONDS))
            except ENGINE_ERRORS:
                await in_thread(self._container.remove)
                self._set_exit_code(-signal.SIGKILL)

    def _start(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio, cwd: Path) -> None:
        token, terminal = os.urandom(8).hex(), os.isatty(stdio[0])
        merge = "2>&1" if stdio[1] == stdio[2] else ""
        script = _WRAPPER.format(token=token, digits=_DIGITS, merge=merge)
        self._id, self._stream = self._container.execute(
            script, *argv, tty=terminal, environment=dict(env), workdir=str(cwd)
        )
        if terminal:
            tty.setraw(stdio[0], termios.TCSANOW)
        args = (tuple(map(os.dup, stdio)), token, terminal)
        threading.Thread(target=self._copy_output, args=args, daemon=True).start()
        self._started.wait()

    def _set_exit_code(self, code: int) -> None:
        with suppress(InvalidStateError):
            self._exit_code.set_result(code)
        self._started.set()

    def _copy_output(self, stdio: Stdio, token: str, terminal: bool) -> None:
        copier = threading.Thread(target=self._copy_input, args=(stdio[0], terminal), daemon=True)
        copier.start()
        reports = {number: ReportParser(token, self._on_report) for number in (1, 2)}
        try:
            with suppress(OSError):
                frames = frames_iter(self._stream, terminal)  # type: ignore[no-untyped-call]
                for number, data in frames:
                    reports[number].feed(data, partial(_write, stdio[number]))
        finally:
            self._set_exit_code(-signal.SIGKILL)
            with suppress(OSError):
                self._stream.shutdown(socket.SHUT_RDWR)
            copier.join()
            self._stream.close()
            for descriptor in stdio:
                os.close(descriptor)

    def _on_report(self, number: int) -> None:
        self._reported.append(number)
        self._started.set()
        if len(self._reported) == 3:  # The process id, then the exit code on each stream.
            self._set_exit_code(number)

    def _copy_input(self, stdin: int, terminal: bool) -> None:
        poller, size = select.poll(), None
        poller.register(stdin, select.POLLIN)
        with suppress(*ENGINE_ERRORS, termios.error):
            while not self._exit_code.done():
                if terminal and self._started.is_set() and size != termios.tcgetwinsize(stdin):
                    size = termios.tcgetwinsize(stdin)
                    self._container.resize_terminal(self._id, *size)
                if poller.poll(_RESIZE_SECONDS * 1000):
                    if not (data := os.read(stdin, 1 << 16)):
                        break
                    self._stream.sendall(data)
            self._stream.shutdown(socket.SHUT_WR)


def _write(descriptor: int, data: bytes) -> None:
    """Write all of `data`. Drop it if the reader is gone, so that the exit code still arrives."""
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]
