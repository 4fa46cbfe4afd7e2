"""The Chat Completions API."""

from collections import defaultdict
from collections.abc import Iterator

from gitteam.model.base import Reply, Request
from gitteam.model.messages import ContentBlock, ModelMessage, calls_in, media_in, text_block
from gitteam.model.prices import Usage
from gitteam.model.providers.openai import translation
from gitteam.model.providers.openai.chat_calls import StreamedCalls
from gitteam.model.providers.openai.options import Options
from gitteam.model.providers.openai.translation import Json

PATH = "/chat/completions"
# Servers name a model's reasoning in different ways, and some require it back.
_REASONING_TEXTS = ("reasoning_content", "reasoning")
_FINISHED = ("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "tool_use")


def request_body(request: Request, options: Options) -> Json:
    messages = [{"role": "system", "content": request.prefix.system}]
    for message in request.messages:
        messages += _messages(message, request.model.provider)
    body = {
        "model": request.model.id,
        "stream": True,
        "stream_options": {"include_usage": True} if options.asks_for_usage else None,
        "messages": messages,
        "tools": [{"type": "function", "function": f} for f in translation.functions(request)],
        "reasoning_effort": options.effort,
    }
    return {key: value for key, value in body.items() if value}


def _messages(message: ModelMessage, vendor: str) -> Iterator[Json]:
    if message["role"] == "assistant":
        yield _assistant_message(message["content"])
        return
    results, others = translation.split_results(message["content"])
    for call_id, text in results.items():
        yield {"role": "tool", "tool_call_id": call_id, "content": text}
    if media_in(others):
        yield {"role": "user", "content": [_part(block, vendor) for block in others]}
    elif others:
        # Not every server takes a list of parts.
        yield {"role": "user", "content": _joined_text(others)}


def _assistant_message(content: list[ContentBlock]) -> Json:
    message: Json = {"role": "assistant"}
    for block in content:
        if block["type"] == "reasoning":
            message |= block["native"]
    if text := _joined_text(content):
        message["content"] = text
    for call in calls_in(content):
        function = translation.name_and_arguments(call)
        sent = {
            **call.get("native", {}),
            "id": call["id"],
            "type": "function",
            "function": function,
        }
        message.setdefault("tool_calls", []).append(sent)
    return message


def _joined_text(content: list[ContentBlock]) -> str:
    return "\n\n".join(block["text"] for block in content if block["type"] == "text")


def _part(block: ContentBlock, vendor: str) -> Json:
    if block["type"] == "text":
        return text_block(block["text"])
    # Gemini refuses a file part, but reads a PDF that is sent as a picture.
    if block["type"] == "image" or vendor == "gemini":
        return {"type": "image_url", "image_url": {"url": translation.data_url(block)}}
    return {"type": "file", "file": translation.pdf_file(block)}


class ReplyBuilder:
    def __init__(self, request: Request) -> None:
        self.received = 0
        self._request = request
        self._pieces: dict[str, list[str]] = defaultdict(list)
        self._calls = StreamedCalls()
        self._native: Json = {}
        self._counts: Json = {}
        self._finish_reason = ""

    def add(self, event: Json) -> None:
        self._counts = event.get("usage") or self._counts
        for choice in event.get("choices") or ():
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            self._add_delta(choice.get("delta") or {})

    @property
    def usage(self) -> Usage:
        return translation.usage_from(self._counts, "prompt_tokens", "completion_tokens")

    def build(self) -> Reply:
        reason = self._finish_reason.lower()
        texts = {field: "".join(pieces) for field, pieces in self._pieces.items()}
        text, refusal = texts.pop("content", ""), texts.pop("refusal", "")
        if not reason:
            raise ValueError("the stream closed early")
        if refusal or reason.startswith("content_filter"):
            return Reply(content=[], stop_reason="refusal", explanation=refusal)
        if reason.endswith("length"):
            return translation.cut_off_reply([text_block(text)])
        if reason not in _FINISHED:
            raise ValueError(f"it ended with `{self._finish_reason}`")
        native = texts | self._native
        blocks = [{"type": "reasoning", "native": native}] if native else []
        blocks += [text_block(text)] if text.strip() else []
        return translation.whole_reply(self._request, blocks + self._calls.blocks())

    def _add_delta(self, delta: Json) -> None:
        for field in ("content", "refusal", *_REASONING_TEXTS):
            if (piece := delta.get(field)) and isinstance(piece, str):
                self._pieces[field].append(piece)
                self.received += len(piece)
        for piece in delta.get("tool_calls") or ():
            self.received += self._calls.add(piece)
        for piece in delta.get("reasoning_details") or ():
            _add_detail(self._native.setdefault("reasoning_details", []), piece)
        if signed := delta.get("extra_content"):
            self._native["extra_content"] = signed


def _add_detail(details: list[Json], piece: Json) -> None:
    """Join the pieces of OpenRouter's reasoning blocks, since a signature covers a whole block."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = details[-1] if details else {}
    if field and all(last.get(key) == piece.get(key) for key in ("type", "index")):
        joined = (last.get(field) or "") + (piece.get(field) or "")
        last |= {key: value for key, value in piece.items() if value} | {field: joined}
    else:
        details.append(piece)
