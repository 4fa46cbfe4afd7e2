"""Recognises credentials by their format alone: private keys and well-known tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_MATCH = 20_000
"""No pattern here reads further than this from where it starts."""

# What a token is called, its fixed-width prefix, and the rest of it.
_TOKEN_PARTS = (
    ("an Anthropic API key", "sk-ant-", r"[\w-]{20,1000}"),
    ("an OpenAI API key", "sk-", r"(?:proj-[\w-]{40,1000}|[A-Za-z0-9]{48}\b)"),
    ("a GitHub token", "gh[pousr]_", r"[A-Za-z0-9]{36,1000}"),
    ("a GitHub token", "github_pat_", r"\w{50,1000}"),
    ("a GitLab token", "glpat-", r"[\w-]{20,1000}"),
    ("an AWS access key", "A[KS]IA", r"(?![A-Z0-9]{0,9}EXAMPLE)[A-Z0-9]{16}\b"),
    ("a Google API key", "AIza", r"[\w-]{35}"),
    ("a Slack token", "xox[abprs]-", r"\d[\w-]{20,1000}"),
    ("a Stripe key", "sk_live_", r"[A-Za-z0-9]{20,1000}"),
    ("a Stripe key", "rk_live_", r"[A-Za-z0-9]{20,1000}"),
    ("an npm token", "npm_", r"[A-Za-z0-9]{36}\b"),
    ("a PyPI token", "pypi-AgE", r"[\w-]{50,1000}"),
)
# The word boundary is checked after the prefix, because `re` jumps straight to a leading literal.
_TOKENS = [
    (kind, re.compile(rf"{prefix}(?<!\w{prefix}){rest}", re.ASCII))
    for kind, prefix, rest in _TOKEN_PARTS
]
_KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----((?:(?!-----).){0,16000}+)", re.DOTALL
)
# In a string literal, the `n` of the `\n` before a line is not part of that line.
_KEY_LINE = re.compile(r"(?:\\[nr])?([A-Za-z0-9+/]{32,}=*)")
_FARTHEST_FIRST_LINE = 400
_HEX = re.compile(r"[0-9a-f]+")
_WORD = re.compile(r"(?:[A-Z]|(?<![a-z]))[a-z]{2,14}(?![a-z])")


class Match(NamedTuple):
    kind: str
    """Says what was found, without giving it away."""
    text: str
    start: int
    """For a line of a private key, this is where the key's header starts."""


def find_by_format(text: str) -> Iterator[Match]:
    """Yield each token, and each line of each private key. A header alone is not a key."""
    for kind, pattern in _TOKENS:
        for token in pattern.finditer(text):
            yield Match(kind, token[0], token.start())
    for block in _KEY_BLOCK.finditer(text):
        yield from (Match("a private key", line[1], block.start()) for line in _key_lines(block))


def redact_by_format(text: str, replacement: str) -> str:
    def without_key(block: re.Match[str]) -> str:
        lines = _key_lines(block)
        if not lines:
            return block[0]
        before, after = text[block.start() : lines[0].start(1)], text[lines[-1].end() : block.end()]
        return before + replacement + after

    redacted = _KEY_BLOCK.sub(without_key, text)
    for _, pattern in _TOKENS:
        redacted = pattern.sub(replacement, redacted)
    return redacted


def _key_lines(block: re.Match[str]) -> list[re.Match[str]]:
    found = _KEY_LINE.finditer(block.string, block.start(1), block.end(1))
    lines = [line for line in found if _is_key_material(line[1])]
    return lines if lines and lines[0].start() - block.start(1) <= _FARTHEST_FIRST_LINE else []


def _is_key_material(text: str) -> bool:
    """Tell base64 from what code near a header may hold: a hash, a long name or a ruled line."""
    in_words = sum(map(len, _WORD.findall(text)))
    return bool(text.strip("/+=")) and not _HEX.fullmatch(text) and in_words < 0.8 * len(text)
