"""Reads entries with the terminal's own line editing, where gitteam cannot move the cursor."""

import asyncio
import os
import sys
from contextlib import suppress

from gitteam.cli.terminal.keyboard import discard_unread_input, has_unread_input, is_in_foreground
from gitteam.text import printable

_PASTE_SECONDS = 0.02
# The terminal drops the rest of a longer line.
_LONGEST_LINE = 4095 if sys.platform == "linux" else 1023


class PlainKeyboard:
    """Serves a dumb terminal, and a run whose progress goes to a pipe. It shows no panel."""

    def __init__(self) -> None:
        self._label = ""
        self._received = b""
        self._reading = False
        self._shown = ""

    @property
    def is_typing(self) -> bool:
        return bool(self._received)

    async def read(self) -> str:
        self._reading = True
        self._show_prompt(self._label)
        try:
            await self._receive()
        finally:
            self._reading = False
            self._show_prompt("")
        entry, self._received = self._received, b""
        if any(len(line) >= _LONGEST_LINE for line in entry.splitlines()):
            self.print("Not sent: this terminal has cut that line short. Break it into lines.")
            return ""
        return entry.decode(sys.stdin.encoding, "replace")

    def set_prompt(self, label: str, hint: str, panel: str) -> None:
        self._label = label
        self._show_prompt(label if self._reading else "")

    def print(self, text: str, style: str = "") -> None:
        self._show_prompt("")
        _write(f"{printable(text)}\n")

    def discard_typed(self) -> None:
        discard_unread_input()

    async def _receive(self) -> None:
        """Wait for a line, and take with it those that follow faster than anyone types."""
        await _until_readable()
        while is_in_foreground() and has_unread_input():
            try:
                line = os.read(sys.stdin.fileno(), _LONGEST_LINE + 1)
            except OSError:  # The terminal was closed.
                line = b""
            if not line and not self._received:
                raise EOFError
            if not line:
                return
            self._received += line
            self._shown = ""  # The terminal has echoed the end of the line.
            if not has_unread_input():
                await asyncio.sleep(_PASTE_SECONDS)

    def _show_prompt(self, label: str) -> None:
        # The old prompt is not erased, since the person may have typed after it.
        if label != self._shown:
            _write(f"\n{label}" if self._shown else label)
            self._shown = label


async def _until_readable() -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(sys.stdin)


def _write(text: str) -> None:
    # A closed pipe or terminal must not stop the run.
    with suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)
