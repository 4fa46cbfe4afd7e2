"""A request to the Messages API, with what tests and the API's rules ask about it."""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gitteam.demo.request import Block, ReceivedRequest, blocks_of, text_of
from gitteam.demo.stream import count_tokens


@dataclass(frozen=True)
class RequestMessage:
    role: str
    blocks: list[Block]

    @property
    def text(self) -> str:
        return text_of(self.blocks)

    def values(self, block_type: str, key: str) -> list[Any]:
        return [block[key] for block in self.blocks if block["type"] == block_type]


@dataclass(frozen=True)
class Prefix:
    """The prompt up to and including `block`."""

    block: Block
    digest: str
    tokens: int


@dataclass(frozen=True)
class RecordedRequest(ReceivedRequest):
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    time: float = field(default_factory=time.time)

    @cached_property
    def turns(self) -> list[RequestMessage]:
        """Messages of one role in a row count as one turn."""
        turns: list[RequestMessage] = []
        for message in self.body["messages"]:
            if not turns or turns[-1].role != message["role"]:
                turns.append(RequestMessage(message["role"], []))
            turns[-1].blocks.extend(blocks_of(message["content"]))
        return turns

    @cached_property
    def prefixes(self) -> list[Prefix]:
        """One per block, in the order of the cache: tools, system, messages."""
        prefixes, running, tokens = [], hashlib.sha256(), 0
        for block in self._blocks():
            content = json.dumps(_stable_fields(block), sort_keys=True)
            running.update(content.encode())
            tokens += count_tokens(content)
            prefixes.append(Prefix(block, running.hexdigest(), tokens))
        return prefixes

    @property
    def system(self) -> str:
        return text_of(blocks_of(self.body.get("system", [])))

    @property
    def last_message(self) -> str:
        """All that is new since the model last spoke, tool results included."""
        spoke = max(
            (n for n, turn in enumerate(self.turns) if turn.role == "assistant"), default=-1
        )
        return "\n".join(turn.text for turn in self.turns[spoke + 1 :])

    @property
    def text(self) -> str:
        """The text of every message, without the system prompt."""
        return "\n".join(turn.text for turn in self.turns)

    @property
    def turn(self) -> int:
        """How often the model has spoken in this conversation."""
        return sum(turn.role == "assistant" for turn in self.turns)

    def offers(self, tool: str) -> bool:
        return self.name_of(tool) is not None

    def name_of(self, tool: str) -> str | None:
        """Find `tool` among the offered ones. Outside agents put their MCP server's name first."""
        names = (tool, f"mcp__gitteam__{tool}", f"gitteam_{tool}")
        return next((name for name in names if name in self.tools), None)

    def _blocks(self) -> Iterator[Block]:
        yield from self.body.get("tools", [])
        yield from blocks_of(self.body.get("system", []))
        for turn in self.turns:
            # A fallback block is a marker, and no part of the prompt.
            yield from (block for block in turn.blocks if block["type"] != "fallback")


def _stable_fields(block: Block) -> Block:
    """Leave out the fields that may differ from one request to the next."""
    return {k: v for k, v in block.items() if k != "cache_control" and v is not None}
