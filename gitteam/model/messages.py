"""Messages as transcripts store them, which is the format of Anthropic's Messages API.

A provider for another API translates to and from this format.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gitteam.text import clipped

ContentBlock = dict[str, Any]
ModelMessage = dict[str, Any]

INVALID_INPUT = "INVALID_JSON"
"""The only key in the input of a tool call whose arguments were not a JSON object."""


@dataclass(frozen=True, kw_only=True)
class PromptPrefix:
    """What precedes the messages. It is fixed for a context, as thinking blocks are bound to it."""

    model: str
    system: str
    tools: list[dict[str, Any]]

    @cached_property
    def cache_key(self) -> int:
        return hash(json.dumps([self.model, self.system, self.tools]))


def with_blocks(
    messages: list[ModelMessage], role: str, blocks: list[ContentBlock]
) -> list[ModelMessage]:
    """Return `messages` plus `blocks`, such that roles alternate and no message is empty."""
    if messages and messages[-1]["role"] == role:
        return [*messages[:-1], {"role": role, "content": messages[-1]["content"] + blocks}]
    return [*messages, {"role": role, "content": blocks}] if blocks else messages


def text_block(text: str) -> ContentBlock:
    return {"type": "text", "text": text}


def media_block(media_type: str, base64_data: str) -> ContentBlock:
    """Make the block of a picture or a PDF file."""
    source = {"type": "base64", "media_type": media_type, "data": base64_data}
    return {"type": "image" if media_type.startswith("image/") else "document", "source": source}


def result_block(call: ContentBlock, text: str, *, is_error: bool = False) -> ContentBlock:
    block = {"type": "tool_result", "tool_use_id": call["id"], "content": text}
    return block | {"is_error": True} if is_error else block


def tool_input(text: str) -> dict[str, Any]:
    """Parse a tool call's arguments. Bad ones are wrapped, as an API takes back only an object."""
    with suppress(ValueError, RecursionError):
        if isinstance(arguments := json.loads(text.strip() or "{}"), dict):
            json.dumps(arguments, allow_nan=False)  # No request could hold a NaN.
            return arguments
    return {INVALID_INPUT: clipped(text, 2_000)}


def calls_in(content: list[ContentBlock]) -> list[ContentBlock]:
    return [block for block in content if block["type"] == "tool_use"]


def media_in(content: list[ContentBlock]) -> list[ContentBlock]:
    return [block for block in content if block["type"] in ("image", "document")]


def text_in(content: list[ContentBlock]) -> str:
    return "".join(block["text"] for block in content if block["type"] == "text").strip()


def sendable(text: str) -> str:
    """Replace what the API refuses: blank text, and lone surrogates from non-UTF-8 file names."""
    return text.encode(errors="replace").decode() if text.strip() else "(empty)"
