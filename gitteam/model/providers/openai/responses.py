"""The Responses API. It is asked to store nothing, so each request holds every earlier item."""

import json
from collections.abc import Iterator

from gitteam.model.base import Reply, Request
from gitteam.model.messages import ContentBlock, ModelMessage
from gitteam.model.prices import Usage
from gitteam.model.providers.openai import translation
from gitteam.model.providers.openai.errors import ErrorEvent
from gitteam.model.providers.openai.options import Options
from gitteam.model.providers.openai.translation import Json

PATH = "/responses"


def request_body(request: Request, options: Options) -> Json:
    body: Json = {
        "model": request.model.id,
        "stream": True,
        "store": False,
        "instructions": request.prefix.system,
        "input": [item for message in request.messages for item in _items(message)],
    }
    # Strict mode, the default, would make every argument required.
    if tools := [
        {"type": "function", "strict": False, **f} for f in translation.functions(request)
    ]:
        body["tools"] = tools
    if options.reasons:
        body["include"] = ["reasoning.encrypted_content"]
    if options.effort:
        body["reasoning"] = {"effort": options.effort}
    return body


def _items(message: ModelMessage) -> Iterator[Json]:
    if message["role"] == "assistant":
        yield from filter(None, map(_output_item, message["content"]))
        return
    results, others = translation.split_results(message["content"])
    for call_id, text in results.items():
        yield {"type": "function_call_output", "call_id": call_id, "output": text}
    if others:
        yield {"type": "message", "role": "user", "content": [_part(block) for block in others]}


def _part(block: ContentBlock) -> Json:
    if block["type"] == "image":
        return {"type": "input_image", "image_url": translation.data_url(block), "detail": "auto"}
    if block["type"] == "document":
        return {"type": "input_file", **translation.pdf_file(block)}
    return {"type": "input_text", "text": block["text"]}


def _output_item(block: ContentBlock) -> Json | None:
    native: Json = block.get("native", {})
    match block["type"]:
        case "reasoning":
            return native
        case "text":
            part = {"type": "output_text", "text": block["text"], "annotations": []}
            content = [part] if "id" in native else block["text"]
            return {**native, "type": "message", "role": "assistant", "content": content}
        case "tool_use":
            call = {"type": "function_call", "call_id": block["id"]}
            return {**native, **call, **translation.name_and_arguments(block)}
    return None


class ReplyBuilder:
    def __init__(self, request: Request) -> None:
        self.received = 0
        self._request = request
        self._items: list[Json] = []
        self._response: Json | None = None
        self._streamed = self._finished = 0

    def add(self, event: Json) -> None:
        match event:
            case {"delta": str(piece)}:
                self._streamed += len(piece)
            # Only now does a reasoning item have its whole encrypted content.
            case {"type": "response.output_item.done", "item": item}:
                self._items.append(item)
                self._finished += len(json.dumps(item))
            case {"type": "response.completed" | "response.incomplete", "response": response}:
                self._response = {"status": event["type"].removeprefix("response."), **response}
            case {"type": "response.failed", "response": response}:
                self._response = response
                raise ErrorEvent(response.get("error") or {"message": "The response failed."})
            case {"type": "error"}:
                raise ErrorEvent(event)
        self.received = max(self._streamed, self._finished)

    @property
    def usage(self) -> Usage:
        counts = (self._response or {}).get("usage") or {}
        return translation.usage_from(counts, "input_tokens", "output_tokens")

    def build(self) -> Reply:
        if self._response is None:
            raise ValueError("the stream closed early")
        items = self._items or self._response.get("output") or []
        refusal = "".join(_texts(items, "refusal"))
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        if refusal or reason == "content_filter":
            return Reply(content=[], stop_reason="refusal", explanation=refusal)
        blocks = list(filter(None, map(_block, items)))
        if any(each.get("status") == "incomplete" for each in (self._response, *items)):
            return translation.cut_off_reply(blocks)
        return translation.whole_reply(self._request, blocks)


def _block(item: Json) -> ContentBlock | None:
    # The API sends nulls that it does not take back.
    native = {key: value for key, value in item.items() if value is not None}
    match item["type"]:
        case "reasoning" if item.get("encrypted_content") or item.get("content"):
            return {"type": "reasoning", "native": native}
        case "message":
            native.pop("content", None)
            return {"type": "text", "text": "".join(_texts([item], "text")), "native": native}
        case "function_call":
            call_id, arguments = native.pop("call_id", None), native.pop("arguments", "")
            return translation.call_block(call_id, native.pop("name"), arguments, native)
    return None


def _texts(items: list[Json], field: str) -> Iterator[str]:
    for item in items:
        if item["type"] == "message":
            yield from (part.get(field) or "" for part in item.get("content") or ())
