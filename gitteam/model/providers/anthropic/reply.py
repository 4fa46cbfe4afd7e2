"""Builds a reply from the events of a Messages API stream.

The SDK's own helper builds a typed object for each event and parses a tool's input again on each
one. With a whole team streaming into one process, that would be most of gitteam's CPU time.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import takewhile
from typing import Any

from gitteam.model.base import Reply
from gitteam.model.messages import ContentBlock, tool_input
from gitteam.model.prices import Usage
from gitteam.model.providers.anthropic.usage import declined_attempts, token_counts, usage_from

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
        self.received = 0
        self._stop_reason: str | None = None
        self._explanation = ""
        self._blocks: dict[int, ContentBlock] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
        self._counts: dict[str, Any] = {}
        self._model = ""
        self._fell_back = False

    def add(self, event: dict[str, Any]) -> None:
        match event["type"]:
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                # Some servers send a block whole, with no deltas.
                self.received += len(str(block.get("text") or block.get("input") or ""))
                if block["type"] == "fallback":
                    self._model, self._fell_back = block["to"]["model"], True
            case "message_start":
                # Its count of output tokens is only a placeholder.
                self._counts |= token_counts(event["message"]) | {"output_tokens": 0}
                self._model = event["message"].get("model") or ""
            case "message_delta":
                self._add_counts(token_counts(event))
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                details = event["delta"].get("stop_details") or {}
                self._explanation = details.get("explanation") or ""

    @property
    def usage(self) -> Usage:
        usage = usage_from(self._counts, self._model)
        is_free = self._stop_reason == "refusal" and not (self.received or usage.output_tokens)
        iterations = self._counts.get("iterations", []) if self._fell_back else []
        declined = declined_attempts(iterations, self._model)
        return replace(usage, is_free=is_free, fell_back=self._fell_back, declined=declined)

    def build(self) -> Reply:
        """Return the reply, or raise ValueError if it is incomplete."""
        if self._stop_reason is None:
            raise ValueError("the stream closed early")
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text:
                block["input"] = tool_input(text)
        content = self._usable_blocks()
        return Reply(content=content, stop_reason=self._stop_reason, explanation=self._explanation)

    def _add_counts(self, counts: dict[str, Any]) -> None:
        for attempt in counts.get("iterations", []):
            if attempt.get("type") == "fallback_message":
                # The counts so far may be those of the model that refused.
                self._counts = {"cache_creation": attempt.get("cache_creation")}
                self._model, self._fell_back = attempt["model"], True
        self._counts |= counts

    def _usable_blocks(self) -> list[ContentBlock]:
        if self._stop_reason in _DISCARDED:
            return []
        blocks = [b for b in self._blocks.values() if b["type"] != "text" or b["text"].strip()]
        blocks = _after_fallback(blocks)
        if self._stop_reason == "max_tokens":
            blocks = list(takewhile(lambda block: not block["type"].endswith("tool_use"), blocks))
        elif self._stop_reason != "tool_use":
            blocks = list(takewhile(lambda block: block["type"] != "tool_use", blocks))
        while blocks and blocks[-1]["type"] in (*_THINKING, "fallback"):
            blocks.pop()
        return blocks

    def _add_delta(self, index: int, delta: dict[str, Any]) -> None:
        if field := _DELTA_FIELDS.get(delta["type"]):
            self._pieces[index, field].append(delta[field])
            self.received += len(delta[field])
        elif delta["type"] == "citations_delta":
            block = self._blocks[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]


def _after_fallback(blocks: list[ContentBlock]) -> list[ContentBlock]:
    """Of the output of a model that refused, the API takes back only text and finished searches."""
    last = max((n for n, block in enumerate(blocks) if block["type"] == "fallback"), default=0)
    answered = {block.get("tool_use_id") for block in blocks}

    def is_kept(block: ContentBlock) -> bool:
        if block["type"] == "server_tool_use":
            return block["id"] in answered
        return block["type"] not in (*_THINKING, "connector_text", "tool_use")

    return [*filter(is_kept, blocks[:last]), *blocks[last:]]
