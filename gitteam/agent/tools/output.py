"""Bounds on what a tool shows the model."""

from collections.abc import Sequence

LONGEST_LINE = 2_000
LONGEST_PAGE = 60_000


def page(lines: Sequence[str]) -> list[str]:
    """As many of the first lines as fit, each cut to a readable length."""
    shown, room = [], LONGEST_PAGE
    for line in lines:
        shown.append(line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]} [line cut]")
        room -= len(shown[-1]) + 1
        if room <= 0:
            break
    return shown
