"""Writes the body and the headers of a request to the Messages API."""

from collections.abc import Mapping
from typing import Any

from gitteam.model.base import Request
from gitteam.model.claude_models import Claude
from gitteam.model.messages import ModelMessage, with_blocks
from gitteam.model.providers.anthropic.options import Options

_FALLBACK_BETA = "server-side-fallback-2026-07-01"


def request_headers(options: Options, defaults: Mapping[str, object]) -> dict[str, str]:
    """The user may have set betas of their own, through ANTHROPIC_CUSTOM_HEADERS."""
    if "fallbacks" not in options:
        return {}
    betas = [str(value) for name, value in defaults.items() if name.lower() == "anthropic-beta"]
    return {"anthropic-beta": ",".join([*betas, _FALLBACK_BETA])}


def request_body(request: Request, options: Options) -> dict[str, Any]:
    mark = {"type": "ephemeral"}
    if request.long_cache and "long_cache" in options:
        mark["ttl"] = "1h"
    messages = request.messages if "fallbacks" in options else _without_fallbacks(request.messages)
    effort = _effort(request) if "effort" in options else None
    body = {
        "model": request.model.id,
        "max_tokens": options.max_tokens,
        "stream": True,
        "tools": _tools(request.prefix.tools, options),
        "system": [{"type": "text", "text": request.prefix.system, "cache_control": mark}],
        "messages": _with_cache_marks(messages, mark),
        "output_config": {"effort": effort} if effort else None,
        "fallbacks": "default" if "fallbacks" in options else None,
    }
    return {key: value for key, value in body.items() if value}


def _effort(request: Request) -> str | None:
    claude = Claude.behind(request.model.id, request.model.provider)
    return claude.effort_for(request.effort) if claude and request.effort else request.effort


def _tools(tools: list[dict[str, Any]], options: Options) -> list[dict[str, Any]]:
    # Only a tool that the API runs itself has a type.
    tools = [tool for tool in tools if "type" not in tool or tool["name"] in options]
    if "eager_input" in options:
        return tools
    return [{k: v for k, v in tool.items() if k != "eager_input_streaming"} for tool in tools]


def _without_fallbacks(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Remove the blocks that mark a change of model, which only the fallback beta knows."""
    result: list[ModelMessage] = []
    for message in messages:
        blocks = [block for block in message["content"] if block["type"] != "fallback"]
        result = with_blocks(result, message["role"], blocks)
    return result


def _with_cache_marks(messages: list[ModelMessage], mark: dict[str, str]) -> list[ModelMessage]:
    """Mark the end of this request and of the previous one, as a mark looks back only 20 blocks."""
    marked = list(messages)
    from_user = [index for index, message in enumerate(messages) if message["role"] == "user"]
    for index in from_user[-2:]:
        *earlier, last = messages[index]["content"]
        marked[index] = {"role": "user", "content": [*earlier, last | {"cache_control": mark}]}
    return marked
