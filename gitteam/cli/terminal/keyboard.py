"""Defines what a run needs from a terminal, and keeps typed text away from the shell."""

import atexit
import gc
import os
import select
import sys
import termios
from contextlib import suppress
from typing import Protocol


class Keyboard(Protocol):
    """Reads one entry at a time, and prints above it. A paste of several lines is one entry."""

    @property
    def is_typing(self) -> bool:
        """Whether the person is in the middle of an entry."""

    @property
    def has_draft(self) -> bool:
        """Whether an entry is begun, even if the person has paused."""

    async def read(self) -> str:
        """Return the next entry, or "" if the run left the foreground. Raise EOFError at EOF."""

    def set_prompt(self, label: str, hint: str, panel: str) -> None:
        """Choose what stands before the entry, in an empty one, and above it."""

    def print(self, text: str, style: str = "") -> None:
        """Print lines that stay on the screen. `style` is a style of Rich."""

    def discard_typed(self) -> None:
        """Drop all that has been typed so far, since it is no answer to what is asked next."""


def is_in_foreground() -> bool:
    """Tell whether the terminal may be read. A background job that tries is stopped."""
    try:
        # It is 0 or an error for a terminal that does not control this process.
        return os.tcgetpgrp(sys.stdin.fileno()) in (0, os.getpgrp())
    except OSError:
        return True


def has_unread_input() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])


def discard_unread_input() -> None:
    # What is typed while this is a background job is meant for another program.
    if is_in_foreground():
        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def discard_input_at_exit() -> None:
    """Keep the shell from running what was typed at this command, however the command ends."""
    atexit.register(discard_unread_input)
    # Otherwise Python spends a moment collecting garbage after that, and the person may type on.
    atexit.register(gc.freeze)
