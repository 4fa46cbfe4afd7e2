"""Sends a request to the Messages API and reads the response."""

import asyncio
from typing import Any

from anthropic import AsyncStream

from gitteam.config import Config
from gitteam.model.base import Reply, ReplyStream, Request
from gitteam.model.messages import ModelMessage
from gitteam.model.providers.anthropic.connection import sdk_client
from gitteam.model.providers.anthropic.errors import as_model_error
from gitteam.model.providers.anthropic.reply import ReplyBuilder, has_content

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
# A model that thinks at length sends only pings, so those get this many times as long as silence.
_THINKING_FACTOR = 10


class AnthropicProvider:
    def __init__(self, config: Config) -> None:
        self.sdk = sdk_client(config)
        self._seconds_without_content = _THINKING_FACTOR * config.model_timeout

    async def send(self, request: Request) -> ReplyStream:
        body = _request_body(request)
        try:
            async with asyncio.timeout(self._seconds_without_content):
                events = await self.sdk.post(
                    "/v1/messages",
                    body=body,
                    cast_to=object,
                    stream=True,
                    stream_cls=AsyncStream[Any],
                )
        except Exception as error:
            raise as_model_error(error) from error
        return _Stream(events, self._seconds_without_content)

    async def close(self) -> None:
        await self.sdk.close()


class _Stream(ReplyBuilder):
    def __init__(self, events: AsyncStream[Any], seconds_without_content: float) -> None:
        super().__init__()
        self._events = events
        self._seconds = seconds_without_content

    async def read(self) -> Reply:
        loop = asyncio.get_running_loop()
        try:
            async with self._events, asyncio.timeout(self._seconds) as limit:
                async for event in self._events:
                    self.add(event)
                    if has_content(event) and not limit.expired():
                        limit.reschedule(loop.time() + self._seconds)
            return self.build()
        except Exception as error:
            raise as_model_error(error) from error


def _request_body(request: Request) -> dict[str, Any]:
    body = {
        "model": request.model.id,
        "max_tokens": request.model.max_output_tokens,
        "stream": True,
        "tools": request.prefix.tools,
        "system": [{"type": "text", "text": request.prefix.system, **_CACHE_MARK}],
        "messages": _with_cache_marks(request.messages),
        "output_config": {"effort": request.effort} if request.effort else None,
    }
    return {key: value for key, value in body.items() if value}


def _with_cache_marks(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Mark the end of this request and of the previous one, as a mark looks back only 20 blocks."""
    marked = list(messages)
    from_user = [index for index, message in enumerate(messages) if message["role"] == "user"]
    for index in from_user[-2:]:
        *earlier, last = messages[index]["content"]
        marked[index] = {"role": "user", "content": [*earlier, last | _CACHE_MARK]}
    return marked
