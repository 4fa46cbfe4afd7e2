"""Turns a scripted reply into the events of a Messages API stream."""

import json
import os
from collections.abc import Iterator, Mapping

from gitteam.demo.request import Block, ReceivedRequest
from gitteam.demo.script import ScriptedReply


def events(request: ReceivedRequest, reply: ScriptedReply) -> Iterator[Block]:
    *earlier, newest = request.body["messages"]
    tokens = count_tokens(json.dumps(request.body))
    # As in a real run, what a conversation has sent before is read from the prompt cache.
    new_tokens = count_tokens(json.dumps(newest)) if earlier else tokens
    usage = {
        "input_tokens": new_tokens,
        "cache_read_input_tokens": tokens - new_tokens,
        "output_tokens": count_tokens(json.dumps(reply.blocks)),
    }
    yield message_start(request, usage)
    for index, block in enumerate(reply.blocks):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "id": f"toolu_{os.urandom(8).hex()}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield from message_end(reply, usage)


def message_start(request: ReceivedRequest, usage: Mapping[str, int]) -> Block:
    message = {
        "id": f"msg_{os.urandom(12).hex()}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {**usage, "output_tokens": 1},
    }
    return {"type": "message_start", "message": message}


def message_end(
    reply: ScriptedReply, usage: Mapping[str, int], stop_reason: str | None = None
) -> Iterator[Block]:
    calls_tool = any(block["type"] == "tool_use" for block in reply.blocks)
    stop_reason = stop_reason or ("tool_use" if calls_tool else "end_turn")
    delta = {"stop_reason": stop_reason, "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": usage}
    yield {"type": "message_stop"}


def count_tokens(text: str) -> int:
    return len(text) // 4 + 1
