"""Finds a value that is written in base64 or hex, also inside longer data or over several lines."""

import base64
import re
from functools import lru_cache

_AS_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")
_EITHER_ALPHABET = {"+": "[+-]", "/": "[/_]"}
# The Read tool puts a number before each line, and JSON writes a line end as `\n`.
_LINE_NUMBER = re.compile(rb"\n\d++\t")
_GAP = r"(?:\n\d++\t|\s|\\[rn])*+"


def encoded_forms(value: bytes) -> list[bytes]:
    """Return the texts of which any base64 or hex encoding of data with `value` in it has one."""
    forms = [value.hex().encode(), value.hex().upper().encode()]
    for bytes_before in range(3):
        encoded = base64.b64encode(bytes(bytes_before) + value)
        # Each character holds six bits. Those at the ends also depend on the bytes around.
        first, last = (8 * bytes_before + 5) // 6, 8 * (bytes_before + len(value)) // 6
        forms.append(encoded[first:last])
    return forms


def unwrapped(data: bytes) -> bytes:
    """Join the lines and words of `data`, so that a plain search finds an encoded form in it."""
    joined = _LINE_NUMBER.sub(b"", data).replace(b"\\n", b"").replace(b"\\r", b"")
    return joined.translate(_AS_STANDARD_BASE64, delete=b" \t\r\n")


@lru_cache(maxsize=64)
def pattern_for(form: bytes) -> re.Pattern[str]:
    """Match an encoded form in text that has not been unwrapped."""
    return re.compile(_GAP.join(_EITHER_ALPHABET.get(each, each) for each in form.decode()))
