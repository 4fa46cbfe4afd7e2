"""What the two APIs share in the translation from and to a transcript's blocks.

A block keeps under `native` the fields that the server wants back with it. A `reasoning` block has
nothing else. Only the model that made them sees them, since a change of model starts a new context.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from typing import Any

from gitteam.model.base import Reply, Request
from gitteam.model.messages import ContentBlock, calls_in, media_in, text_in, tool_input
from gitteam.model.prices import Usage

Json = dict[str, Any]
_LONGEST_NAME = 64


def functions(request: Request) -> Iterator[Json]:
    """Describe the tools. Those without a schema run on Anthropic's servers, and are left out."""
    for tool in request.prefix.tools:
        if "input_schema" in tool:
            description = {"description": tool["description"]} if tool.get("description") else {}
            schema = _plain(tool["input_schema"])
            yield {"name": _short(tool["name"]), **description, "parameters": schema}


def _short(name: str) -> str:
    """Fit a tool's name to the API's limit. An MCP server's tools can have longer ones."""
    if len(name) <= _LONGEST_NAME:
        return name
    return name[: _LONGEST_NAME - 8] + hashlib.sha256(name.encode()).hexdigest()[:8]


def _plain(schema: Json) -> Json:
    """Rewrite what OpenAI or Gemini refuses in a schema. The tool still checks its arguments."""
    plain = dict(schema)
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    if not all(isinstance(value, str) for value in plain.get("enum", ())):
        del plain["enum"]
    if isinstance(kinds := plain.get("type"), list):
        plain["type"] = next((kind for kind in kinds if kind != "null"), "string")
    if plain.get("type") == "array":
        plain["items"] = _plain(plain.get("items", {}))
    if "anyOf" in plain:
        plain["anyOf"] = [_plain(choice) for choice in plain["anyOf"]]
    if "properties" in plain:
        plain["properties"] = {name: _plain(each) for name, each in plain["properties"].items()}
    return plain


def split_results(content: list[ContentBlock]) -> tuple[dict[str, str], list[ContentBlock]]:
    """Return a user message's tool results by call, and its other blocks.

    A result can hold only text, so its pictures join the other blocks.
    """
    results, others = {}, []
    for block in content:
        if block["type"] != "tool_result":
            others.append(block)
            continue
        text = block["content"]
        if isinstance(text, list):
            others += media_in(text)
            text = text_in(text) or "It is attached to the next message."
        results[block["tool_use_id"]] = f"Error: {text}" if block.get("is_error") else text
    return results, others


def data_url(block: ContentBlock) -> str:
    return f"data:{block['source']['media_type']};base64,{block['source']['data']}"


def pdf_file(block: ContentBlock) -> Json:
    return {"filename": "attachment.pdf", "file_data": data_url(block)}


def name_and_arguments(call: ContentBlock) -> Json:
    arguments = json.dumps(call["input"], ensure_ascii=False, separators=(",", ":"))
    return {"name": _short(call["name"]), "arguments": arguments}


def call_block(call_id: str | None, name: str, arguments: str, native: Json) -> ContentBlock:
    block = {"type": "tool_use", "id": call_id, "name": name, "input": tool_input(arguments)}
    return block | {"native": native} if native else block


def whole_reply(request: Request, blocks: list[ContentBlock]) -> Reply:
    """Make the reply of a model that finished. Some servers leave out call ids, or repeat them."""
    taken = {call["id"] for message in request.messages for call in calls_in(message["content"])}
    full_names = {_short(tool["name"]): tool["name"] for tool in request.prefix.tools}
    for call in calls_in(blocks):
        call["name"] = full_names.get(call["name"], call["name"])
        if not call["id"] or call["id"] in taken:
            call["id"] = f"call_{os.urandom(12).hex()}"
        taken.add(call["id"])
    return Reply(
        content=_usable(blocks), stop_reason="tool_use" if calls_in(blocks) else "end_turn"
    )


def cut_off_reply(blocks: list[ContentBlock]) -> Reply:
    """Keep only the text of a model that reached its output limit. None of its calls may run."""
    texts = [block for block in _usable(blocks) if block["type"] == "text"]
    for block in texts:
        # A message that kept its id would need its reasoning too.
        if phase := block.pop("native", {}).get("phase"):
            block["native"] = {"phase": phase}
    return Reply(content=texts, stop_reason="max_tokens")


def _usable(blocks: list[ContentBlock]) -> list[ContentBlock]:
    """Drop blank text, and reasoning without the item that it led to, which the API refuses."""
    usable: list[ContentBlock] = []
    reasoning: list[ContentBlock] = []
    for block in blocks:
        if block["type"] == "reasoning":
            reasoning.append(block)
            continue
        if block["type"] != "text" or block["text"].strip():
            usable += [*reasoning, block]
        reasoning = []
    return usable


def usage_from(counts: Json, prompt: str, output: str) -> Usage:
    """Read the counts, whose names differ by API. Cached tokens are a part of the prompt's."""
    details = counts.get(f"{prompt}_details") or {}
    prompt_tokens = counts.get(prompt) or 0
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    # Gemini bills thinking as output, but counts it only in the total.
    beyond_prompt = (counts.get("total_tokens") or 0) - prompt_tokens if prompt_tokens else 0
    return Usage(
        input_tokens=max(prompt_tokens - read - written, 0),
        output_tokens=max(counts.get(output) or 0, beyond_prompt),
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
