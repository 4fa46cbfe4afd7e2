"""Results go to stdout and progress to stderr, always as plain text."""

import json
import sys
from typing import Any

from gitteam.text import printable


def show(text: str = "") -> None:
    print(printable(text), flush=True)


def warn(text: str) -> None:
    print(printable(text).rstrip(), file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
