"""Merges two versions of a text that conflict only where both inserted lines at one place."""

import re
from pathlib import Path

from gitteam.git.command import Git
from gitteam.git.merges import merge_texts

_LIKE_A_MARKER = re.compile(rb"^[<|=>]{7,}", re.MULTILINE)
_USUAL_MARKER_SIZE = 7


def keep_both(base: bytes, first: bytes, second: bytes) -> bytes | None:
    """Merge, and put `first`'s lines before `second`'s wherever both inserted at one place.

    Each insertion stays whole, and identical ones are kept once. Return None if the two conflict
    in any other way, or if one is binary.
    """
    texts = (first, base, second)
    if any(b"\0" in text for text in texts):
        return None
    newline = b"\r\n" if any(b"\r\n" in text for text in texts) else b"\n"
    # To git, appending to a last line that has no newline is an edit of that line.
    ended = [text + newline if _lacks_newline(text) else text for text in texts]
    runs = (len(run) for text in texts for run in _LIKE_A_MARKER.findall(text))
    size = max(runs, default=_USUAL_MARKER_SIZE) + 1
    versions = list(zip(("first", "base", "second"), ended, strict=True))
    # Without the base section, git would move lines that both insertions share out of them.
    marked = merge_texts(Git(Path("/")), versions, with_base=True, marker_size=size).text
    pieces = re.split(rb"(?m)^[<|=>]{%d}[^\n]*\n" % size, marked)
    # The pieces repeat: merged lines, `first`'s, the base's, `second`'s.
    if any(pieces[2::4]):
        return None
    merged = b"".join(pieces)
    decides_ending = second if _lacks_newline(first) == _lacks_newline(base) else first
    if _lacks_newline(decides_ending):
        return merged.removesuffix(newline if merged.endswith(newline) else b"\n")
    return merged


def _lacks_newline(text: bytes) -> bool:
    return bool(text) and not text.endswith(b"\n")
