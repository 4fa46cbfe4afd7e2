"""The open items of a Markdown checklist, as tasks."""

import re
import textwrap
from collections.abc import Iterator

from gitteam.board.task import Task

_ITEM = re.compile(r"([\s>]*)(?:[-*+]|\d+[.)])\s*\[\s*([xX]?)\s*\](?!\()\s*(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


def open_items(text: str) -> list[Task]:
    """What is indented under an item is its body, except for items, which are tasks themselves."""
    items: list[tuple[str, list[str]]] = []
    body: list[str] = []
    indent = 0
    for line, is_literal in _lines(text):
        if not is_literal and (item := _ITEM.fullmatch(line)):
            indent, body = len(item[1].expandtabs(4)), []
            if not item[2] and item[3]:
                items.append((item[3], body))
        elif line.expandtabs(4)[: indent + 1].strip():
            body = []
        else:
            body.append(line)
    return [Task(id="", title=title, body=textwrap.dedent("\n".join(b))) for title, b in items]


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it lies in a code block or a comment."""
    closer = ""
    for line in map(str.rstrip, text.split("\n")):
        yield line, bool(closer)
        if closer:
            closer = "" if re.search(closer, line) else closer
        elif fence := _FENCE.match(line):
            closer = rf"^\s*{fence[1]}+$"
        elif line.lstrip().startswith("<!--") and "-->" not in line:
            closer = "-->"
