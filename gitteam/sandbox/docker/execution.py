"""One command in a container, with nothing but `sh` and `cat` to help.

The engine cannot kill a command. It also holds back the end of one whose children keep its output
open, and then breaks their pipes. So a shell stays around the command for as long as anything
writes, and reports within the output: first its process id, then the exit code on each stream.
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

from gitteam.sandbox.base import Stdio
from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container, frames
from gitteam.waiting import in_thread, to_its_end

_RESIZE_SECONDS = 0.25
_PATIENCE_SECONDS = 45
_DIGITS = 8
_WRAPPER = r"""
report() {{ printf '\377%s%0{digits}d' {token} "$1"; }}
stay() {{ trap : HUP INT TERM; }}
relay() {{ trap '' HUP INT TERM; exec cat; }}
run() {{
    stay
    (PATH="$PWD/.venv/bin:$PWD/node_modules/.bin:$PATH:$HOME/.local/bin"; exec "$@" {merge})
    set -- $?; report "$1"; report "$1" >&2
}}
stay; report $$
if [ -t 0 ]; then run "$@"; exit; fi
{{ stay; run "$@" 2>&1 >&3 3>&- | relay >&2 3>&-; }} 3>&1 | relay
"""
# Stops a session and its descendants until none is new, then kills them. It never has to fork.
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


class Reports:
    """Takes the wrapper's reports out of one stream, wherever the engine has cut it."""

    def __init__(self, token: str, on_number: Callable[[int], None]) -> None:
        self._start = b"\xff" + token.encode()
        self._whole = re.compile(self._start + rb"(\d{%d})" % _DIGITS)
        self._on_number = on_number
        self._held = b""

    def pass_on(self, data: bytes, write: Callable[[bytes], None]) -> None:
        *pieces, rest = self._whole.split(self._held + data)
        for text, number in zip(pieces[::2], pieces[1::2], strict=True):
            write(text)
            self._on_number(int(number))
        cut = rest.rfind(b"\xff", -len(self._start) - _DIGITS)
        if cut < 0 or not self._start.startswith(rest[cut : cut + len(self._start)]):
            cut = len(rest)
        write(rest[:cut])
        self._held = rest[cut:]


class Execution:
    """The `Child` of the sandbox protocol. Threads carry its streams, which may be plain files."""

    def __init__(self, container: Container, turn: asyncio.Lock) -> None:
        self._container = container
        self._turn = turn
        self._numbers: list[int] = []
        self._begun = threading.Event()
        self._exit_code: Future[int] = Future()
        self._exit_code.set_running_or_notify_cancel()

    async def start(
        self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio, cwd: Path
    ) -> None:
        """Returns once it can be killed. When the container is gone, it counts as killed."""
        await self._or_else_remove(partial(self._start, argv, env, stdio, cwd))

    async def wait(self) -> int:
        return await asyncio.wrap_future(self._exit_code)

    async def kill(self) -> None:
        if self._numbers and not self._exit_code.done():
            await self._or_else_remove(partial(self._container.run, _KILL, str(self._numbers[0])))

    async def _or_else_remove(self, call: Callable[[], object]) -> None:
        """The container may have used up its limits. Removing it ends the command all the same."""
        async with self._turn:
            try:
                await to_its_end(asyncio.wait_for(asyncio.to_thread(call), _PATIENCE_SECONDS))
            except ENGINE_ERRORS:
                await in_thread(self._container.remove)
                self._end(-signal.SIGKILL)

    def _start(self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio, cwd: Path) -> None:
        token, terminal = os.urandom(8).hex(), os.isatty(stdio[0])
        merge = "2>&1" if stdio[1] == stdio[2] else ""
        script = _WRAPPER.format(token=token, digits=_DIGITS, merge=merge)
        self._id, self._stream = self._container.execute(
            script, *argv, tty=terminal, environment=dict(env), workdir=str(cwd)
        )
        if terminal:
            tty.setraw(stdio[0], termios.TCSANOW)
        copies = tuple(map(os.dup, stdio))
        threading.Thread(target=self._carry, args=(copies, token, terminal), daemon=True).start()
        self._begun.wait()

    def _end(self, code: int) -> None:
        with suppress(InvalidStateError):
            self._exit_code.set_result(code)
        self._begun.set()

    def _carry(self, stdio: Stdio, token: str, terminal: bool) -> None:
        feeder = threading.Thread(target=self._feed, args=(stdio[0], terminal), daemon=True)
        feeder.start()
        reports = {number: Reports(token, self._note) for number in (1, 2)}
        try:
            with suppress(OSError):
                for number, data in frames(self._stream, terminal):
                    reports[number].pass_on(data, partial(_write, stdio[number]))
        finally:
            self._end(-signal.SIGKILL)
            with suppress(OSError):
                self._stream.shutdown(socket.SHUT_RDWR)
            feeder.join()
            self._stream.close()
            for descriptor in stdio:
                os.close(descriptor)

    def _note(self, number: int) -> None:
        self._numbers.append(number)
        self._begun.set()
        if len(self._numbers) == 3:
            self._end(number)

    def _feed(self, stdin: int, terminal: bool) -> None:
        watched, size = select.poll(), None
        watched.register(stdin, select.POLLIN)
        with suppress(*ENGINE_ERRORS, termios.error):
            while not self._exit_code.done():
                if terminal and self._begun.is_set() and size != termios.tcgetwinsize(stdin):
                    size = termios.tcgetwinsize(stdin)
                    self._container.api.exec_resize(self._id, *size)
                if watched.poll(_RESIZE_SECONDS * 1000):
                    if not (data := os.read(stdin, 1 << 16)):
                        break
                    self._stream.sendall(data)
            self._stream.shutdown(socket.SHUT_WR)


def _write(descriptor: int, data: bytes) -> None:
    """A reader that has left must not hold up the exit code behind it."""
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]
