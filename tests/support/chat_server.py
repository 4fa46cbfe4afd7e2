"""Scripted servers for Chat Completions: as OpenAI serves it, and as Gemini does."""

import copy
import json
import os

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from gitteam.model.messages import text_block
from tests.support import openai_server as shared
from tests.support.openai_server import OpenAIServer, message, require
from tests.support.sdk_types import mismatch

_FINISH_REASONS = {"max_tokens": "length", "refusal": "content_filter"}


class ChatServer(OpenAIServer):
    path = "/v1/chat/completions"
    reason_after_calls = "tool_calls"

    def translate(self, body):
        problem = mismatch(body, CompletionCreateParamsStreaming)
        require(not problem, problem)
        require(body.get("tools") != [], "The list of tools is too short.")
        system, *rest = body["messages"]
        require(system["role"] == "system", "The system prompt comes first.")
        functions = [tool["function"] for tool in body.get("tools", [])]
        return system["content"], functions, list(map(_message, rest))

    def events(self, request, reply):
        yield _chunk({"role": "assistant", "content": ""})
        if reply.error:
            yield self.error_event(reply.error)
            return
        calls = [block for block in reply.blocks if block["type"] == "tool_use"]
        texts = [block["text"] for block in reply.blocks if block["type"] == "text"]
        deltas = [{"content": half} for text in texts for half in shared.halves(text)]
        for index, block in enumerate(calls):
            deltas += [{"tool_calls": [piece]} for piece in self.call_pieces(index, block)]
        yield from map(_chunk, deltas)
        if reply.cut:
            return
        usual = self.reason_after_calls if calls else "stop"
        yield _chunk({}, _FINISH_REASONS.get(reply.stop_reason, usual))
        if request.sent.get("stream_options", {}).get("include_usage"):
            yield {"choices": [], "usage": self.usage(*shared.counts(request, reply))}
        yield "[DONE]"

    def error_event(self, error):
        return {"error": error}

    def call_pieces(self, index, block):
        function = {"name": block["name"], "arguments": ""}
        call_id = f"call_{os.urandom(8).hex()}"
        yield {"index": index, "id": call_id, "type": "function", "function": function}
        for half in shared.halves(shared.arguments_text(block)):
            yield {"index": index, "function": {"arguments": half}}

    def usage(self, prompt, cached, output):
        usage = {"prompt_tokens": prompt, "completion_tokens": output}
        details = {"cached_tokens": cached}
        return {**usage, "total_tokens": prompt + output, "prompt_tokens_details": details}


class GeminiServer(ChatServer):
    """Sends each call whole, without a number or an id, and signs the first of a reply."""

    path = "/v1beta/openai/chat/completions"
    reason_after_calls = "stop"

    def __init__(self, key):
        super().__init__(key)
        self._signatures = []

    def translate(self, body):
        body = copy.deepcopy(body)
        require("store" not in body, 'Unknown name "store".')
        require(body.get("reasoning_effort") in (None, "low", "medium", "high"), "Invalid value.")
        require('"const"' not in json.dumps(body.get("tools")), 'Unknown name "const".')
        for each in body["messages"]:
            if calls := each.get("tool_calls"):
                signature = calls[0].pop("extra_content", None)
                require(signature in self._signatures, "A call is missing a thought_signature.")
            if isinstance(parts := each.get("content"), list):
                require(all(part["type"] != "file" for part in parts), "Invalid part type: file")
        return super().translate(body)

    def error_body(self, status, error):
        return [{"error": {"code": status, "message": error["message"], "status": error["type"]}}]

    def error_event(self, error):
        return {"error": {"code": 503, "message": error["message"]}}

    def call_pieces(self, index, block):
        function = {"name": block["name"], "arguments": shared.arguments_text(block)}
        piece = {"id": "", "type": "function", "function": function}
        if index == 0:
            piece["extra_content"] = {"google": {"thought_signature": os.urandom(8).hex()}}
            self._signatures.append(piece["extra_content"])
        yield piece

    def usage(self, prompt, cached, output):
        """Thinking shows only in the total."""
        return super().usage(prompt, cached, output) | {"completion_tokens": output // 2}


def _chunk(delta, finish_reason=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def _message(sent):
    content = sent.get("content") or []
    if sent["role"] == "tool":
        return message("user", shared.result_from(sent["tool_call_id"], content))
    blocks = [text_block(content)] if isinstance(content, str) else list(map(_block, content))
    blocks += [shared.call_from(c["id"], c["function"]) for c in sent.get("tool_calls", [])]
    require(blocks, "A message is empty.")
    return message(sent["role"], *blocks)


def _block(part):
    match part["type"]:
        case "image_url":
            return shared.media_from(part["image_url"]["url"])
        case "file":
            return shared.media_from(part["file"]["file_data"])
    return text_block(part["text"])
