"""Prints results to stdout and progress to stderr, with terminal control codes escaped."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

from gitteam.errors import GitteamError
from gitteam.text import printable


def show(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text).rstrip(), file=sys.stderr, flush=True)


def warn_about(problems: Iterable[str]) -> None:
    for problem in problems:
        warn(f"warning: {problem}")


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def show_json_or_text(as_json: bool, value: Any, text: str) -> None:
    if as_json:
        show_json(value)
    else:
        show(text)


def run_and_confirm(action: Callable[[], str], as_json: bool) -> None:
    """Print the message that `action` returns. With `as_json`, print its error as JSON too."""
    try:
        message = action()
    except GitteamError as error:
        if as_json:
            show_json({"ok": False, "message": str(error)})
        raise
    show_json_or_text(as_json, {"ok": True, "message": message}, message)
