"""Parses TOML in time that follows its size."""

import re
from typing import Any

# Python's parser takes quadratic time and memory in the number of a key's parts.
_MOST_KEY_PARTS = 50
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{_MOST_KEY_PARTS}}}")


def parse_toml(text: str) -> dict[str, Any]:
    """Raise ValueError if the text is not valid, or RecursionError if it is nested too deeply."""
    import tomllib  # Importing it here keeps `gitteam send` quick to start.

    if key := _LONG_KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        raise ValueError(f"A key has more than {_MOST_KEY_PARTS} dotted parts (at line {line})")
    return tomllib.loads(text)
