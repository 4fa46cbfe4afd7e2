"""Reads the items of a Markdown checklist."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

_ITEM = re.compile(
    r"(?P<indent>[\s>]*+)(?:[-*+]|\d++[.)])\s*+\[\s*+(?P<mark>[xX]|[^\w\]]?)\s*+\](?!\()"
    r"(?P<optional>\\?\*\s)?\s*+(?P<title>.*)"
)
_FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,})")


@dataclass(eq=False)
class Item:
    title: str
    mark: str
    """The character in the box: "" if it is open, `x` if it is ticked, or one such as `-`."""
    optional: bool
    """Kiro writes a star after the box of an item that may be left out."""
    heading: str
    lines: list[str] = field(default_factory=list)

    @property
    def done(self) -> bool:
        return self.mark in ("x", "X")

    @property
    def body(self) -> str:
        return textwrap.dedent("\n".join(self.lines)).strip("\n")


def read_items(text: str) -> list[Item]:
    """Return every item, nested or not. The text indented under an item is its body."""
    items: list[Item] = []
    body: list[str] = []
    indent, heading = 0, ""
    for line, is_literal in _lines(text):
        if not is_literal and (found := _ITEM.fullmatch(line)):
            indent, body = len(found["indent"].expandtabs(4)), []
            if title := found["title"]:
                items.append(Item(title, found["mark"], bool(found["optional"]), heading, body))
        elif line.expandtabs(4)[: indent + 1].strip():
            body = []  # This line is not indented, so the item's body has ended.
            if line.startswith("#") and not is_literal:
                heading = line.lstrip("# ")
        else:
            body.append(line)
    return items


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it lies in a code block or a comment."""
    fence, in_comment = "", False
    for line in map(str.rstrip, text.split("\n")):
        yield line, bool(fence) or in_comment
        if fence:
            if fence in line and not line.lstrip().strip(fence[0]):
                fence = ""
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        elif found := _FENCE.match(line):
            fence = found[1]
