"""Rings the terminal, shows a desktop notification and runs the person's command. All block."""

import html
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict

from gitteam.cli.notify.occasions import Notification

COMMAND_SECONDS = 10
_DESKTOP_SECONDS = 3
# The texts are arguments, so AppleScript never reads them as code.
_APPLE_SCRIPT = (
    *("-e", "on run argv"),
    *("-e", "display notification (item 2 of argv) with title (item 1 of argv)"),
    *("-e", "end run"),
)


def ring_terminal() -> None:
    if os.isatty(2):
        with suppress(OSError):
            os.write(2, b"\a")


def show_on_desktop(title: str, text: str) -> None:
    """A failure is ignored, since these programs are also installed where no desktop runs."""
    if sys.platform == "darwin":
        argv = ["osascript", *_APPLE_SCRIPT, "--", title, text]
    else:
        # notify-send reads backslash escapes in the body, and the desktop reads markup.
        body = html.escape(text, quote=False).replace("\\", "\\\\")
        argv = ["notify-send", "--", title, body]
    if shutil.which(argv[0]):
        _run(argv, b"", _DESKTOP_SECONDS)


def run_command(command: str, notification: Notification) -> str:
    """Return what went wrong, or "". That never quotes the command, which may hold a token."""
    line = json.dumps(asdict(notification)) + "\n"
    return _run(["/bin/sh", "-c", command], line.encode(), COMMAND_SECONDS)


def _run(argv: list[str], stdin: bytes, seconds: float) -> str:
    try:
        # In a session of its own it cannot read the terminal, and Ctrl-C does not reach it.
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        return f"could not start: {error.strerror}"
    with process:
        try:
            process.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return f"was stopped after {seconds:g} s"
    return f"exited with {process.returncode}" if process.returncode else ""
