"""What the tests' Responses and Chat Completions servers share.

They take the same scripts as `ScriptedModel`. Each request is checked in its own format, and then
put in the terms of the Messages API for the script's matchers.
"""

import json
import re
from dataclasses import dataclass, field

from gitteam.demo.server import Response, ScriptServer
from gitteam.demo.stream import count_tokens
from tests.support.model_request import RecordedRequest
from tests.support.script import CustomReply, Rules


class Refused(Exception):
    pass


def require(condition, why):
    if not condition:
        raise Refused(why)


@dataclass(frozen=True)
class TranslatedRequest(RecordedRequest):
    sent: dict = field(default_factory=dict)
    """The body as it arrived."""


class OpenAIServer(ScriptServer):
    """`requests` lists the requests that were valid, and `failures` says why any was refused."""

    path = ""

    def __init__(self, key):
        super().__init__()
        self.key = key
        self.requests, self.failures = [], []
        self._rules = Rules()
        self.on = self._rules.add

    def translate(self, body):
        """Return the system prompt, the functions and the messages, or raise Refused."""
        raise NotImplementedError

    def events(self, request, reply):
        raise NotImplementedError

    def error_body(self, status, error):
        return {"error": {"message": error["message"], "code": error["type"], "param": None}}

    def respond(self, path, headers, body):
        try:
            request = self._accept(path, headers, body)
            require(reply := self._rules.answer(request), f"The script ran out: {request.text}")
        except Refused as refusal:
            self.failures.append(str(refusal))
            return self._error(400, {"type": "invalid_request_error", "message": str(refusal)}, {})
        self.wait_until_due(reply := CustomReply.of(reply))
        if reply.status != 200:
            return self._error(reply.status, reply.error, reply.headers)
        lines = (e if isinstance(e, str) else json.dumps(e) for e in self.events(request, reply))
        text = "".join(f"data: {line}\n\n" for line in lines)
        return Response(200, {"content-type": "text/event-stream"}, text)

    def _accept(self, path, headers, body):
        require(path == self.path, f"Nothing is served at {path}.")
        require(not self.key or headers.get("authorization") == f"Bearer {self.key}", "Wrong key.")
        system, functions, messages = self.translate(body)
        for function in functions:
            require(re.fullmatch(r"[\w-]{1,64}", function["name"]), "Invalid function name.")
            _check_arrays(function["parameters"])
        _check_answers(messages)
        translated = {"model": body["model"], "system": system, "tools": functions}
        request = TranslatedRequest({**translated, "messages": messages}, headers, sent=body)
        self.requests.append(request)
        return request

    def _error(self, status, error, headers):
        body = json.dumps(self.error_body(status, error))
        return Response(status, {"content-type": "application/json", **headers}, body)


def _check_arrays(schema):
    if isinstance(schema, dict):
        require(schema.get("type") != "array" or "items" in schema, "array schema missing items")
        for inner in schema.values():
            _check_arrays(inner)


def _check_answers(messages):
    """Each call needs its own id, and its result before anything else is said."""
    seen, waiting, answering = set(), set(), False
    for message in messages:
        for block in message["content"]:
            if block["type"] == "tool_use":
                require(block["id"] and block["id"] not in seen, "A call's id is not unique.")
                require(not (answering and waiting), f"No tool output found for {waiting}.")
                seen.add(block["id"])
                waiting.add(block["id"])
            elif block["type"] == "tool_result":
                require(block["tool_use_id"] in waiting, "No tool call found for an output.")
                waiting.remove(block["tool_use_id"])
            elif message["role"] == "user":
                require(not waiting, f"No tool output found for {waiting}.")
            answering = message["role"] == "user"
    require(not waiting, f"No tool output found for {waiting}.")


def message(role, *blocks):
    return {"role": role, "content": list(blocks)}


def call_from(call_id, function):
    arguments = json.loads(function["arguments"])
    return {"type": "tool_use", "id": call_id, "name": function["name"], "input": arguments}


def result_from(call_id, text):
    return {"type": "tool_result", "tool_use_id": call_id, "content": text}


def media_from(url):
    require(found := re.fullmatch(r"data:([\w/]+);base64,([\w+/=]+)", url), "Invalid data URL.")
    source = {"type": "base64", "media_type": found[1], "data": found[2]}
    return {"type": "document" if found[1] == "application/pdf" else "image", "source": source}


def arguments_text(block):
    """A script gives text in place of an object for arguments that are not valid JSON."""
    return block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def counts(request, reply):
    """Return the prompt's tokens with the cached ones, the cached ones, and the output's."""
    cached = reply.usage.get("cache_read_input_tokens", 0)
    fresh = reply.usage.get("input_tokens", count_tokens(json.dumps(request.sent)))
    output = reply.usage.get("output_tokens", count_tokens(json.dumps(reply.blocks)))
    return fresh + cached, cached, output
