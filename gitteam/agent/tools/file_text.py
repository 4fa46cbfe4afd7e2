"""Converts between a file's bytes and the text that the model sees, keeping what it cannot see."""

import re
from collections import Counter, defaultdict, deque

from gitteam.errors import GitteamError
from gitteam.workspace.files.content import is_binary, is_utf16

BYTE_ORDER_MARK = "\ufeff"
UNDECODABLE = "[\udc80-\udcff]"


def decoded(data: bytes) -> str:
    """Decode `data` such that the text encodes back to the same bytes."""
    return data.decode(errors="surrogateescape")


def as_shown(text: str) -> str:
    """Return the text as the model sees it: LF line ends, and U+FFFD for each non-UTF-8 byte."""
    return re.sub(UNDECODABLE, "\ufffd", text.replace("\r\n", "\n"))


def is_utf8(text: str) -> bool:
    """Tell whether the bytes that `decoded` made this text from were all UTF-8."""
    return not re.search(UNDECODABLE, text)


def file_text(path: str, data: bytes) -> str:
    """Decode a file for a file tool. Raise GitteamError if it is binary or UTF-16."""
    check_is_text(path, data)
    return decoded(data)


def check_is_text(path: str, data: bytes) -> None:
    if is_utf16(data):
        raise GitteamError(
            f"{path} is UTF-16, and the file tools work in UTF-8.",
            "Read and change it with Bash, for example through `iconv`, and keep it in UTF-16.",
        )
    if is_binary(data):
        raise GitteamError(
            f"{path} is a binary file of {len(data):,} bytes.", "Use Bash to work on it."
        )


def usual_line_end(text: str) -> str:
    """Return the line end that most of the text's lines have."""
    crlf = text.count("\r\n")
    if "\r" in text and "\n" not in text:
        return "\r"
    return "\r\n" if crlf > text.count("\n") - crlf else "\n"


def in_format_of(stored: str, content: str) -> str:
    """Give `content` the byte order mark and the line ends of the `stored` text that it replaces.

    If the line ends are mixed, a line that is still there keeps its own.
    """
    if stored.startswith(BYTE_ORDER_MARK):
        stored, content = (text.removeprefix(BYTE_ORDER_MARK) for text in (stored, content))
        return BYTE_ORDER_MARK + in_format_of(stored, content)
    if "\n" not in stored and "\r" not in stored:
        return content
    usual = usual_line_end(stored)
    *lines, unfinished = content.replace("\r\n", "\n").split("\n")
    if stored.count("\r\n") in (0, stored.count("\n")):
        return usual.join([*lines, unfinished])
    ends: dict[str, deque[str]] = defaultdict(deque)
    wanted = Counter(lines)
    for found in re.finditer(r"(?m)^(.*)\n", stored):
        line = found[1].removesuffix("\r")
        if line in wanted and len(ends[line]) < wanted[line]:
            ends[line].append("\r\n" if found[1].endswith("\r") else "\n")
    ended = (line + (ends[line].popleft() if ends.get(line) else usual) for line in lines)
    return "".join(ended) + unfinished
