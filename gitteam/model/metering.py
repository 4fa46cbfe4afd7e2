"""Estimates the tokens that a server did not report, so that every call counts against a limit."""

import math
from dataclasses import replace
from typing import Any

from gitteam.model.base import ReplyStream, Request
from gitteam.model.prices import Usage

CHARACTERS_PER_TOKEN = 4
_MEDIA_TOKENS = 1_600


def metered_usage(request: Request, stream: ReplyStream, *, is_whole: bool) -> Usage:
    """Return what the server reported, with an estimate for each part that it left out."""
    usage = stream.usage
    if not (is_whole or stream.received):
        return usage
    if not usage.prompt_tokens:
        prompt = [request.prefix.system, request.prefix.tools, request.messages]
        usage = replace(usage, input_tokens=_tokens(_characters(prompt)))
    if not (is_whole and usage.output_tokens):
        # The true count comes last in a stream, so a broken one has only an early count or none.
        usage = replace(usage, output_tokens=max(usage.output_tokens, _tokens(stream.received)))
    return usage


def _tokens(characters: int) -> int:
    return math.ceil(characters / CHARACTERS_PER_TOKEN)


def _characters(value: Any) -> int:
    match value:
        case {"type": "base64", "data": str()}:
            return _MEDIA_TOKENS * CHARACTERS_PER_TOKEN
        case dict():
            return sum(len(key) + _characters(item) for key, item in value.items())
        case list():
            return sum(map(_characters, value))
    return len(str(value))
