"""Searches one file, a piece at a time, so that a large one is never held as a list of lines."""

import io
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import regex

from gitteam.clock import awake_time
from gitteam.workspace.base import Search

_PIECE_BYTES = 1 << 18
_LONGEST_LINE_BYTES = 10_000
_LINE_END = regex.compile("\n")
_LOOKS_BEYOND_MATCH = regex.compile(r"\\[AZ]|\(\?(?:<?[=!]|\w*-\w*m|>)|[*+?}]\+")


def file_results(
    search: Search, pattern: regex.Pattern[str], name: str, data: bytes, deadline: float
) -> Iterator[str]:
    """Yield this file's lines of the answer. Raise TimeoutError at the `deadline`."""
    matches = _matches(search, pattern, data, deadline)
    matching_lines = (index for index, _ in groupby(matches, key=lambda match: match[0]))
    if search.mode == "files_with_matches":
        yield from (name for _ in islice(matches, 1))
    elif search.mode == "count":
        if count := sum(1 for _ in matching_lines):
            yield f"{name}:{count}"
    elif search.only_matching:
        yield from (f"{name}:{index + 1}:{part[:_LONGEST_LINE_BYTES]}" for index, part in matches)
    else:
        yield from _with_context(search, name, data, matching_lines)


def text_pieces(data: bytes, size: int = _PIECE_BYTES) -> Iterator[str]:
    """Decode `data` in pieces of whole lines, with LF line ends."""
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + size) + 1 or len(data)
        yield str(memoryview(data)[start:end], "utf-8", "replace").replace("\r\n", "\n")
        start = end


def _matches(
    search: Search, pattern: regex.Pattern[str], data: bytes, deadline: float
) -> Iterator[tuple[int, str]]:
    """Yield the index of a line and a match's text in that line, in order."""

    def time_left() -> float:
        return max(deadline - awake_time(), 1e-6)

    # One search of a whole piece rules most out, and is far quicker than one for each line.
    may_rule_out = search.multiline or not _LOOKS_BEYOND_MATCH.search(pattern.pattern)
    first_index = 0
    for text in text_pieces(data, len(data) if search.multiline else _PIECE_BYTES):
        if not may_rule_out or pattern.search(text, timeout=time_left()):
            units = [text] if search.multiline else text.removesuffix("\n").split("\n")
            for index, unit in enumerate(units, first_index):
                counted = 0
                for match in pattern.finditer(unit, timeout=time_left()):
                    index += unit.count("\n", counted, match.start())
                    counted = match.start()
                    yield from enumerate(_LINE_END.splititer(match[0].removesuffix("\n")), index)
                    if not (search.multiline or search.only_matching):
                        break
        first_index += text.count("\n")


def _with_context(search: Search, name: str, data: bytes, matches: Iterable[int]) -> Iterator[str]:
    lines = io.BytesIO(data)
    unshown = context_end = 0

    def lines_between(first: int, end: int, mark: str) -> Iterator[str]:
        """Skip to the line `first`, and yield the lines from there to just before `end`."""
        nonlocal unshown
        for index, line in enumerate(islice(lines, first - unshown, end - unshown), first):
            text = line[:_LONGEST_LINE_BYTES].decode(errors="replace")
            yield f"{name}{mark}{index + 1}{mark}" + text.removesuffix("\r\n").removesuffix("\n")
        unshown = end

    for match in matches:
        yield from lines_between(unshown, min(context_end, match), "-")
        first = max(match - search.before, unshown)
        if 0 < unshown < first and (search.before or search.after):
            yield "--"
        yield from lines_between(first, match, "-")
        yield from lines_between(match, match + 1, ":")
        context_end = min(match + 1 + search.after, len(data) + 1)
    yield from lines_between(unshown, max(context_end, unshown), "-")
