"""Prepares text from users and models for display."""

import difflib
import re
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def printable(text: str) -> str:
    """Drop colour codes and show every other terminal control as an escape."""
    plain = _COLOUR.sub("", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), plain)


def one_line(text: str, limit: int = 100) -> str:
    line = " ".join(printable(text).split(maxsplit=limit)[: limit + 1])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def headline(text: str, limit: int = 100) -> str:
    """Name a long text, such as a Markdown spec, by its first line."""
    first_line = text.lstrip().partition("\n")[0].rstrip()
    return one_line(re.sub(r"^#+ ", "", first_line), limit)


def block_quote(text: str) -> str:
    """Quote each line, so that no line of someone else's text can pass for the person's."""
    return "\n".join(f"> {line}" for line in text.strip("\n").splitlines())


def clipped(text: str, limit: int) -> str:
    """Shorten `text` to about `limit` characters by leaving out its middle."""
    if len(text) <= limit:
        return text
    half = limit // 2
    omitted = len(text) - 2 * half
    return f"{text[:half]}\n[{omitted:,} characters left out]\n{text[half + omitted :]}"


def without_url_logins(text: str) -> str:
    """Remove the user name and password from each URL in `text`."""
    return _LOGIN_IN_URL.sub("", text)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def cost_text(usd: float, unpriced_tokens: int) -> str:
    """Give a cost in dollars, and in tokens for the models that have no known price."""
    if not unpriced_tokens:
        return dollars(usd)
    tokens = f"{unpriced_tokens:,} unpriced tokens"
    return f"{dollars(usd)} + {tokens}" if usd else tokens


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the most similar choice, or "" if none is similar."""
    nearest = difflib.get_close_matches(word[:200].lower(), list(choices), n=1)
    return f"Did you mean `{nearest[0]}`? " if nearest else ""
