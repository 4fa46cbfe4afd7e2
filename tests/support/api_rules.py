"""What the Messages API refuses. The scripted model refuses the same."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from gitteam.demo.request import Block, blocks_of
from tests.support.model_request import RecordedRequest, RequestMessage

TOOL_ID_PREFIX = "toolu_scripted"
MAX_BREAKPOINTS = 4

_PARAMETERS = """model max_tokens messages stream system tools tool_choice thinking output_config
    cache_control metadata stop_sequences service_tier container diagnostics inference_geo speed
    context_management compaction"""
_FALLBACK_BETA = "server-side-fallback-2026-07-01"
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_OLDER_MODELS = {
    "claude-3-haiku": (4_096, ()),
    "claude-3-5-haiku": (8_192, ()),
    "claude-opus-4-1": (32_000, ()),
    "claude-haiku-4-5": (64_000, ()),
    "claude-sonnet-4-5": (64_000, ()),
    "claude-opus-4-5": (64_000, ("low", "medium", "high")),
    "claude-sonnet-4-6": (128_000, ("low", "medium", "high", "max")),
}
"""Each has its output limit and its levels of effort."""
_BLOCK_FIELDS = {
    "text": "text citations cache_control",
    "image": "source cache_control",
    "thinking": "thinking signature",
    "tool_use": "id name input caller toolset_name cache_control",
    "tool_result": "tool_use_id content is_error toolset_name cache_control",
}
_SUBSCHEMA = """items contains additionalProperties propertyNames unevaluatedItems not if then else
    unevaluatedProperties contentSchema"""
_SUBSCHEMA_LISTS = "allOf anyOf oneOf prefixItems"
_SUBSCHEMA_MAPS = "properties patternProperties dependentSchemas $defs definitions"
_KEYWORDS = f"""{_SUBSCHEMA} {_SUBSCHEMA_LISTS} {_SUBSCHEMA_MAPS} $schema $id $ref $anchor $comment
    type enum const multipleOf maximum exclusiveMaximum minimum exclusiveMinimum maxLength minLength
    pattern maxItems minItems uniqueItems maxContains minContains maxProperties minProperties
    required dependentRequired format contentEncoding contentMediaType title description default
    deprecated readOnly writeOnly examples"""


def violation(request: RecordedRequest) -> str | None:
    """The first rule that `request` breaks."""
    checks = (
        _parameters,
        _model_limits,
        _tools,
        _content,
        _fallbacks,
        _tool_results,
        _thinking,
        _breakpoints,
    )
    try:
        json.dumps(request.body, ensure_ascii=False, allow_nan=False).encode()
        return next((problem for check in checks for problem in check(request)), None)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        return f"The request body is malformed: {error!r}"


def sign(thinking: str, prefix_digest: str) -> str:
    """Binds a thinking block to the tools, system prompt and messages before it."""
    return hashlib.sha256((prefix_digest + thinking).encode()).hexdigest()


def breakpoints(request: RecordedRequest) -> dict[int, str]:
    """Which of the request's prefixes it asks to have cached, and for how long."""
    marks = {n: prefix.block.get("cache_control") for n, prefix in enumerate(request.prefixes)}
    if automatic := request.body.get("cache_control"):
        marks[len(request.prefixes) - 1] = automatic
    return {n: mark.get("ttl", "5m") for n, mark in marks.items() if mark}


def _extra(found: Iterable[str], allowed: str, where: str = "") -> Iterator[str]:
    for key in sorted(set(found) - set(allowed.split())):
        yield f"{where}{key}: Extra inputs are not permitted"


def _parameters(request: RecordedRequest) -> Iterator[str]:
    body = request.body
    yield from _extra(
        body, f"{_PARAMETERS} fallbacks" if _has_fallback_beta(request) else _PARAMETERS
    )
    if not body["model"] or body["max_tokens"] < 1:
        yield "model and a positive max_tokens are required"
    if body.get("stream") is not True:
        yield "stream: only streamed requests are served"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: this model does not support a forced tool choice"
    if body.get("thinking", {}).get("type") == "disabled":
        yield "thinking: this model always thinks"


def _model_limits(request: RecordedRequest) -> Iterator[str]:
    body, model = request.body, request.body["model"]
    if model.endswith("[1m]") or model in ("best", "default", "opusplan"):
        yield f"model: {model}"
    older = (limits for name, limits in _OLDER_MODELS.items() if name in model)
    most_tokens, efforts = next(older, (128_000, _EFFORTS))
    if body["max_tokens"] > most_tokens:
        yield f"max_tokens: {body['max_tokens']} > {most_tokens}, which is the maximum allowed"
    if (effort := body.get("output_config", {}).get("effort")) not in (None, *efforts):
        yield f"This model does not support effort level {effort!r}."


def _has_fallback_beta(request: RecordedRequest) -> bool:
    return _FALLBACK_BETA in request.headers.get("anthropic-beta", "").split(",")


def _fallbacks(request: RecordedRequest) -> Iterator[str]:
    for turn in request.turns:
        kinds = [block["type"] for block in turn.blocks]
        if "fallback" not in kinds:
            continue
        if not _has_fallback_beta(request):
            yield "messages: Input tag 'fallback' does not match any of the expected tags"
        declined = turn.blocks[: len(kinds) - kinds[::-1].index("fallback")]
        answered = {block.get("tool_use_id") for block in turn.blocks}
        for block in declined:
            is_open = block["type"] == "server_tool_use" and block["id"] not in answered
            if is_open or block["type"] in ("thinking", "redacted_thinking", "tool_use"):
                yield f"A {block['type']} block from before the last fallback must be left out"


def _tools(request: RecordedRequest) -> Iterator[str]:
    if len(set(request.tools)) < len(request.tools):
        yield "tools: Tool names must be unique"
    for tool in request.body.get("tools", []):
        where = f"tools.{tool['name']}"
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]):
            yield f"{where}: the name must match ^[a-zA-Z0-9_-]{{1,128}}$"
        if tool.get("type") in (None, "custom"):
            schema = tool["input_schema"]
            if schema.get("type") != "object" or {"oneOf", "anyOf", "allOf"} & set(schema):
                yield f"{where}.input_schema: the top level must be a plain object"
            yield from _keywords(schema, f"{where}.input_schema.")


def _keywords(schema: Any, where: str) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    yield from _extra(schema, _KEYWORDS, where)
    for child in (
        *(schema.get(key) for key in _SUBSCHEMA.split()),
        *(item for key in _SUBSCHEMA_LISTS.split() for item in schema.get(key, [])),
        *(item for key in _SUBSCHEMA_MAPS.split() for item in schema.get(key, {}).values()),
    ):
        yield from _keywords(child, where)


def _content(request: RecordedRequest) -> Iterator[str]:
    if not request.turns or request.turns[0].role != "user":
        yield "messages: the first message must have the user role"
    if request.turns[-1].role == "assistant" and not _was_paused(request.turns[-1]):
        yield "messages: this model does not support prefill; end with a user message"
    for number, message in enumerate(request.body["messages"]):
        if message["role"] not in ("user", "assistant", "system"):
            yield f"messages.{number}.role: {message['role']!r} is not a role"
        if not message["content"]:
            yield f"messages.{number}: all messages must have non-empty content"
        for block in blocks_of(message["content"]):
            yield from _block(block, f"messages.{number}.{block['type']}.")
    for block in blocks_of(request.body.get("system") or []):
        yield from _block(block, "system.")


def _was_paused(turn: RequestMessage) -> bool:
    """A turn that stopped with `pause_turn` goes back as it is."""
    return bool(turn.values("server_tool_use", "id"))


def _block(block: Block, where: str) -> Iterator[str]:
    if fields := _BLOCK_FIELDS.get(block["type"]):
        yield from _extra(block, f"type {fields}", where)
    if block["type"] == "text" and not block["text"].strip():
        yield f"{where}text: text content blocks must contain non-whitespace text"
    if block["type"] == "tool_use" and not isinstance(block["input"], dict):
        yield f"{where}input: Input should be a valid dictionary"
    if block["type"] == "tool_result" and block.get("is_error") and not block.get("content"):
        yield f"{where}content: cannot be empty if is_error is true"


def _tool_results(request: RecordedRequest) -> Iterator[str]:
    awaited: list[str] = []
    for turn in request.turns:
        results = turn.values("tool_result", "tool_use_id")
        if sorted(results) != sorted(awaited):
            yield (
                f"Each tool_use needs one tool_result in the very next message: "
                f"expected {awaited}, found {results}"
            )
        if any(block["type"] != "tool_result" for block in turn.blocks[: len(results)]):
            yield "tool_result blocks must come before any other content"
        awaited = turn.values("tool_use", "id")


def _thinking(request: RecordedRequest) -> Iterator[str]:
    for before, prefix in zip(request.prefixes, request.prefixes[1:], strict=False):
        block = prefix.block
        if block.get("type") == "thinking" and block["signature"] != sign(
            block["thinking"], before.digest
        ):
            yield "Invalid signature in thinking block: it or something before it has changed"
    for turn in [turn for turn in request.turns if turn.role == "assistant"][-1:]:
        issued = any(id.startswith(TOOL_ID_PREFIX) for id in turn.values("tool_use", "id"))
        if issued and not turn.values("thinking", "signature"):
            yield "The thinking block of the latest assistant message must be sent back"


def _breakpoints(request: RecordedRequest) -> Iterator[str]:
    if (count := len(breakpoints(request))) > MAX_BREAKPOINTS:
        yield f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control is allowed. Found {count}."
    lifetimes = list(breakpoints(request).values())
    if not set(lifetimes) <= {"1h", "5m"} or lifetimes != sorted(lifetimes):
        yield "cache_control.ttl: it is 1h or 5m, and no 1h block may come after a 5m block"
