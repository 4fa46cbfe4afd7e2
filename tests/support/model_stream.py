"""The stream that tests get: signed thinking, split deltas, faults and a prompt cache."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gitteam.demo.request import Block
from gitteam.demo.script import ScriptedReply, say
from gitteam.demo.stream import count_tokens, message_end, message_start
from tests.support.api_rules import TOOL_ID_PREFIX, sign
from tests.support.model_request import RecordedRequest
from tests.support.script import CustomReply

_THOUGHT = "Following the script."


def events(
    request: RecordedRequest, reply: ScriptedReply, counted: dict[str, Any]
) -> Iterator[Block]:
    reply = CustomReply.of(reply)
    if reply.fallback and not request.body.get("fallbacks"):
        reply = CustomReply(stop_reason="refusal", thinks=False, usage={"output_tokens": 0})
    blocks = _content(request, reply)
    usage = {**counted, "output_tokens": count_tokens(json.dumps(blocks)), **reply.usage}
    start = message_start(request, usage)
    start["message"]["model"] = reply.model or request.body["model"]
    start["message"]["usage"] |= {} if usage["output_tokens"] else {"output_tokens": None}
    yield start
    yield {"type": "ping"}
    if reply.error:
        yield {"type": "error", "error": reply.error}
        return
    for index, block in enumerate(blocks):
        opening, deltas = _pieces(block)
        is_last = block is blocks[-1]
        unfinished = is_last and (
            reply.cut or (reply.stop_reason == "max_tokens" and block["type"] == "tool_use")
        )
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        for delta in deltas[:1] if unfinished else deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if is_last and reply.cut:
            return
        yield {"type": "content_block_stop", "index": index}
    if reply.fallback:
        declined = {"output_tokens": reply.declined_tokens, "model": request.body["model"]}
        answered = {"type": "fallback_message", "model": reply.fallback}
        usage = usage | {"iterations": [usage | declined | {"type": "message"}, usage | answered]}
    yield from message_end(reply, usage, reply.stop_reason)


def _content(request: RecordedRequest, reply: CustomReply) -> list[Block]:
    if reply.blocks[:1] == say("").blocks:
        # `say("")` stands for no content at all, which a small model can send.
        reply = replace(reply, blocks=reply.blocks[1:], thinks=False)
    # A fallback model carries on from the text that the refusing one wrote.
    carried = [block for block in reply.declined if block["type"] == "text"]
    if carried:
        messages = [*request.body["messages"], {"role": "assistant", "content": carried}]
        request = RecordedRequest(request.body | {"messages": messages})
    signature = sign(_THOUGHT, request.prefixes[-1].digest)
    thinking = {"type": "thinking", "thinking": _THOUGHT, "signature": signature}
    blocks = [thinking] if reply.thinks else []
    if reply.fallback:
        models = {"from": {"model": request.body["model"]}, "to": {"model": reply.fallback}}
        declined = [{**thinking, "signature": "another model's"}] if reply.declined else []
        blocks = [*declined, *reply.declined, {"type": "fallback", **models}, *blocks]
    for block in map(dict, reply.blocks):
        if block["type"] == "tool_use":
            prefix = TOOL_ID_PREFIX if reply.thinks else "toolu_"
            block.setdefault("id", prefix + os.urandom(8).hex())
            block["name"] = request.name_of(block["name"]) or block["name"]
        blocks.append(block)
    return blocks


def _pieces(block: Block) -> tuple[Block, list[dict[str, Any]]]:
    """How a block opens, and the deltas that complete it."""
    match block["type"]:
        case "text":
            deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
            return {**block, "text": ""}, deltas
        case "thinking":
            return {**block, "thinking": "", "signature": ""}, [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        case "tool_use" | "server_tool_use":
            halves = _halves(block.pop("raw_input", None) or json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
            return {**block, "input": {}}, deltas
    return block, []


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]
