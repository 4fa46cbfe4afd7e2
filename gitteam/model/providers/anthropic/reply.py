"""Builds a reply from the events of a Messages API stream.

The SDK's own helper builds a typed object for each event and parses a tool's input again on each
one. With a whole team streaming into one process, that would be most of gitteam's CPU time.
"""

import json
from collections import defaultdict
from itertools import takewhile
from typing import Any

from gitteam.model.base import Reply
from gitteam.model.messages import ContentBlock
from gitteam.model.prices import Usage

_THINKING = ("thinking", "redacted_thinking")
_DISCARDED = ("refusal", "schema_enforcement_failed", "model_context_window_exceeded")
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class ReplyBuilder:
    def __init__(self) -> None:
        self._stop_reason: str | None = None
        self._explanation = ""
        self._blocks: dict[int, ContentBlock] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._counts: dict[str, Any] = {}

    def add(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._counts |= token_counts(event["message"])
            case "message_delta":
                self._counts |= token_counts(event)
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                details = event["delta"].get("stop_details") or {}
                self._explanation = details.get("explanation") or ""

    @property
    def usage(self) -> Usage:
        return usage_from(self._counts)

    def build(self) -> Reply:
        """Return the reply, or raise ValueError if it is incomplete."""
        if self._stop_reason is None:
            raise ValueError("the stream closed early")
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text and self._stop_reason not in ("max_tokens", *_DISCARDED):
                block["input"] = json.loads(text)
        content = self._usable_blocks()
        return Reply(content=content, stop_reason=self._stop_reason, explanation=self._explanation)

    def _usable_blocks(self) -> list[ContentBlock]:
        if self._stop_reason in _DISCARDED:
            return []
        blocks = [b for b in self._blocks.values() if b["type"] != "text" or b["text"].strip()]
        if self._stop_reason == "max_tokens":
            blocks = list(takewhile(lambda block: not block["type"].endswith("tool_use"), blocks))
        elif self._stop_reason != "tool_use":
            blocks = list(takewhile(lambda block: block["type"] != "tool_use", blocks))
        while blocks and blocks[-1]["type"] in _THINKING:
            blocks.pop()
        return blocks

    def _add_delta(self, index: int, delta: dict[str, Any]) -> None:
        if field := _DELTA_FIELDS.get(delta["type"]):
            self._pieces[index, field].append(delta[field])
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]


def has_content(event: dict[str, Any]) -> bool:
    """Tell whether the event adds text, thinking or a tool's input to the reply."""
    if event["type"] != "content_block_delta":
        return False
    field = _DELTA_FIELDS.get(event["delta"]["type"])
    return bool(field and event["delta"][field])


def token_counts(event: dict[str, Any]) -> dict[str, Any]:
    """Return the counts that are set. They are running totals, so a null must not replace one."""
    return {name: count for name, count in (event.get("usage") or {}).items() if count}


def usage_from(counts: dict[str, Any]) -> Usage:
    return Usage(
        input_tokens=counts.get("input_tokens", 0),
        output_tokens=counts.get("output_tokens", 0),
        cache_read_tokens=counts.get("cache_read_input_tokens", 0),
        cache_write_tokens=counts.get("cache_creation_input_tokens", 0),
        web_searches=counts.get("server_tool_use", {}).get("web_search_requests") or 0,
    )
