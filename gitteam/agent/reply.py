"""A model's reply, put together from its stream.

The SDK's own helper builds a typed object for each event and parses a tool's input again on each
one. With a whole team streaming into one process, that would be most of gitteam's CPU time.
"""

import json
from collections import defaultdict
from itertools import takewhile
from typing import Any

from gitteam.agent.transcript import ContentBlock
from gitteam.model.prices import Usage

_THINKING = ("thinking", "redacted_thinking")
_DISCARDED = ("refusal", "schema_enforcement_failed", "model_context_window_exceeded")
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class Reply:
    def __init__(self) -> None:
        self.stop_reason: str | None = None
        """Stays None when the stream closes early."""
        self.explanation = ""
        self.cost_usd = 0.0
        self._blocks: dict[int, ContentBlock] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._usage: dict[str, Any] = {}

    def take(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "content_block_delta":
                self._take_delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._take_usage(event["message"])
            case "message_delta":
                self._take_usage(event)
                self.stop_reason = event["delta"].get("stop_reason") or self.stop_reason
                details = event["delta"].get("stop_details") or {}
                self.explanation = details.get("explanation") or ""

    def finish(self) -> None:
        """Raises ValueError unless the reply is whole."""
        if self.stop_reason is None:
            raise ValueError("the stream closed early")
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text and self.stop_reason not in ("max_tokens", *_DISCARDED):
                block["input"] = json.loads(text)

    @property
    def usage(self) -> Usage:
        return Usage(
            input_tokens=self._usage.get("input_tokens", 0),
            output_tokens=self._usage.get("output_tokens", 0),
            cache_read_tokens=self._usage.get("cache_read_input_tokens", 0),
            cache_write_tokens=self._usage.get("cache_creation_input_tokens", 0),
            web_searches=self._usage.get("server_tool_use", {}).get("web_search_requests") or 0,
        )

    @property
    def content(self) -> list[ContentBlock]:
        """The blocks that the API will accept back, without tool calls that must not run."""
        if self.stop_reason in _DISCARDED:
            return []
        blocks = [b for b in self._blocks.values() if b["type"] != "text" or b["text"].strip()]
        if self.stop_reason == "max_tokens":
            blocks = list(takewhile(lambda block: not block["type"].endswith("tool_use"), blocks))
        elif self.stop_reason != "tool_use":
            blocks = list(takewhile(lambda block: block["type"] != "tool_use", blocks))
        while blocks and blocks[-1]["type"] in _THINKING:
            blocks.pop()
        return blocks

    def _take_delta(self, index: int, delta: dict[str, Any]) -> None:
        if field := _DELTA_FIELDS.get(delta["type"]):
            self._pieces[index, field].append(delta[field])
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]

    def _take_usage(self, holder: dict[str, Any]) -> None:
        """Counts are running totals; one that is null or missing keeps its earlier value."""
        self._usage |= {name: count for name, count in (holder.get("usage") or {}).items() if count}
