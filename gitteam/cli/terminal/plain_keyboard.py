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
        self._last_prompt = ""
        self._cursor_at_prompt = False

    @property
    def is_typing(self) -> bool:
        return bool(self._received)

    @property
    def has_draft(self) -> bool:
        return False  # The terminal hands over only finished lines.

    async def read(self) -> str:
        self._reading = True
        self._show_prompt(self._label)
        try:
            await self._receive()
        finally:
            self._reading, self._last_prompt = False, ""
            self._end_line()
        entry, self._received = self._received, b""
        if any(len(line) >= _LONGEST_LINE for line in entry.splitlines()):
            self.print("Not sent: this terminal has cut that line short. Break it into lines.")
            return ""
        return entry.decode(sys.stdin.encoding, "replace")

    def set_prompt(self, label: str, hint: str, panel: str) -> None:
        self._label = label
        if self._reading:
            self._show_prompt(label)

    def print(self, text: str, style: str = "") -> None:
        self._end_line()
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
            self._cursor_at_prompt = False  # The terminal has echoed the end of the line.
            if not has_unread_input():
                await asyncio.sleep(_PASTE_SECONDS)

    def _show_prompt(self, label: str) -> None:
        """Write a prompt once, and not again after each line of progress."""
        if label != self._last_prompt:
            self._end_line()
            _write(label)
            self._last_prompt, self._cursor_at_prompt = label, bool(label)

    def _end_line(self) -> None:
        # The prompt is not erased, since the person may have typed after it.
        if self._cursor_at_prompt:
            _write("\n")
            self._cursor_at_prompt = False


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
