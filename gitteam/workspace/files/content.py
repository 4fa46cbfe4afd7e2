"""Tells what kind of file some bytes are the start of."""

import codecs

BYTES_THAT_GIT_TESTS = 8000


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def is_binary(data: bytes) -> bool:
    """Use git's test, a NUL near the start, but take UTF-16 for text."""
    return b"\0" in data[:BYTES_THAT_GIT_TESTS] and not is_utf16(data)
