"""A scripted server for OpenAI's Responses API that stores nothing and refuses what it refuses."""

import os

from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from gitteam.model.messages import text_block
from tests.support import openai_server as shared
from tests.support.openai_server import OpenAIServer, message, require
from tests.support.sdk_types import mismatch

_INCOMPLETE = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}


class ResponsesServer(OpenAIServer):
    path = "/v1/responses"

    def __init__(self, key):
        super().__init__(key)
        self._reasoning_before = {}
        """Maps the id of each reply's first item to the reasoning item that led to it."""

    def translate(self, body):
        problem = mismatch(body, ResponseCreateParamsStreaming)
        require(not problem, problem)
        require(body.get("store") is False, "This organisation stores nothing.")
        if body["model"].startswith("gpt-4"):
            require(not {"reasoning", "include"} & set(body), "This model does not reason.")
        require(not any(tool["strict"] for tool in body.get("tools", [])), "Not a strict schema.")
        items = body["input"]
        for before, item in zip([{}, *items], [*items, {}], strict=True):
            given = before if before.get("type") == "reasoning" else None
            expected = self._reasoning_before.get(item.get("id"))
            require(given == expected, f"{item.get('id')} needs its reasoning item, unchanged.")
        messages = [_message(item) for item in items if item["type"] != "reasoning"]
        return body["instructions"], body.get("tools", []), messages

    def events(self, request, reply):
        yield {"type": "response.created", "response": {"status": "in_progress", "output": []}}
        if reply.error:
            error = {"code": reply.error["type"], "message": reply.error["message"]}
            yield {"type": "response.failed", "response": {"status": "failed", "error": error}}
            return
        items = [_item(block, is_last=block is reply.blocks[-1]) for block in reply.blocks]
        if reply.thinks and items:
            reasoning = {"type": "reasoning", "id": _new_id("rs"), "summary": []}
            reasoning["encrypted_content"] = _new_id("sealed")
            self._reasoning_before[items[0]["id"]] = reasoning
            items.insert(0, {**reasoning, "status": None})
        for index, item in enumerate(items):
            yield from _item_events(index, item, reply.cut and item is items[-1])
        if not reply.cut:
            yield _closing_event(request, reply, items)


def _message(item):
    match item:
        case {"type": "function_call"}:
            require(item["id"].startswith("fc_"), "A function call's id starts with fc.")
            return message("assistant", shared.call_from(item["call_id"], item))
        case {"type": "function_call_output"}:
            return message("user", shared.result_from(item["call_id"], item["output"]))
        case {"role": "assistant"}:
            require(item.get("phase"), "The message has lost its phase.")
    if isinstance(item["content"], str):
        return message(item["role"], text_block(item["content"]))
    return message(item["role"], *map(_block, item["content"]))


def _block(part):
    if part["type"] == "input_file":
        require(part.get("filename"), "A file needs a name.")
    url = part.get("image_url") or part.get("file_data")
    return shared.media_from(url) if url else text_block(part["text"])


def _new_id(prefix):
    return f"{prefix}_{os.urandom(8).hex()}"


def _item(block, *, is_last):
    if block["type"] == "tool_use":
        ids = {"id": _new_id("fc"), "call_id": _new_id("call")}
        function = {"name": block["name"], "arguments": shared.arguments_text(block)}
        return {"type": "function_call", "status": "completed", **ids, **function}
    return {
        "type": "message",
        "id": _new_id("msg"),
        "role": "assistant",
        "status": "completed",
        "phase": "final_answer" if is_last else "commentary",
        "content": [{"type": "output_text", "text": block["text"], "annotations": []}],
    }


def _item_events(index, item, is_cut):
    opening = {**item, "encrypted_content": "partial"} if item["type"] == "reasoning" else item
    yield {"type": "response.output_item.added", "output_index": index, "item": opening}
    if item["type"] != "reasoning":
        kind = "output_text" if item["type"] == "message" else "function_call_arguments"
        pieces = shared.halves(item.get("arguments") or item["content"][0]["text"])
        for piece in pieces[:1] if is_cut else pieces:
            yield {"type": f"response.{kind}.delta", "output_index": index, "delta": piece}
    if not is_cut:
        yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _closing_event(request, reply, items):
    prompt, cached, output = shared.counts(request, reply)
    usage = {"input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output}
    reason = _INCOMPLETE.get(reply.stop_reason)
    response = {
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": items,
        "usage": {**usage, "input_tokens_details": {"cached_tokens": cached}},
    }
    return {"type": f"response.{response['status']}", "response": response}
