"""Turns the open items of a Markdown checklist into tasks."""

import re
import textwrap
from collections.abc import Iterator

from gitteam.board.task import Task

_ITEM = re.compile(r"([\s>]*)(?:[-*+]|\d+[.)])\s*\[\s*([xX]?)\s*\](?!\()\s*(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


def open_items(text: str) -> list[Task]:
    """Return a task for each open item, nested or not. Text indented under it becomes its body."""
    items: list[tuple[str, list[str]]] = []
    body: list[str] = []
    indent = 0
    for line, is_literal in _lines(text):
        if not is_literal and (item := _ITEM.fullmatch(line)):
            prefix, tick, title = item.groups()
            indent, body = len(prefix.expandtabs(4)), []
            if title and not tick:
                items.append((title, body))
        elif line.expandtabs(4)[: indent + 1].strip():
            body = []  # This line is not indented, so the item's body has ended.
        else:
            body.append(line)
    return [Task(id="", title=title, body=textwrap.dedent("\n".join(b))) for title, b in items]


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it lies in a code block or a comment."""
    end_pattern = ""
    for line in map(str.rstrip, text.split("\n")):
        yield line, bool(end_pattern)
        if end_pattern:
            end_pattern = "" if re.search(end_pattern, line) else end_pattern
        elif fence := _FENCE.match(line):
            end_pattern = rf"^\s*{fence[1]}+$"
        elif line.lstrip().startswith("<!--") and "-->" not in line:
            end_pattern = "-->"
