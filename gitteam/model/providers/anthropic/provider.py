"""Sends a request to the Messages API and reads the response."""

import asyncio
from typing import Any

from anthropic import APIStatusError, AsyncStream

from gitteam.config import Config
from gitteam.model.base import Reply, ReplyStream, Request
from gitteam.model.errors import ContextFull
from gitteam.model.providers.anthropic.connection import sdk_client
from gitteam.model.providers.anthropic.errors import as_model_error
from gitteam.model.providers.anthropic.options import Options
from gitteam.model.providers.anthropic.reply import ReplyBuilder
from gitteam.model.providers.anthropic.request import request_body, request_headers

# A model that thinks at length sends only pings, so those get this many times as long as silence.
_THINKING_FACTOR = 10


class AnthropicProvider:
    def __init__(self, config: Config) -> None:
        self.sdk = sdk_client(config)
        self._seconds_without_content = _THINKING_FACTOR * config.model_timeout
        self._options: dict[str, Options] = {}

    async def send(self, request: Request) -> ReplyStream:
        """Send the request, and again without any option that the server refuses by name."""
        model = request.model
        options = self._options.get(model.id) or Options.of(model)
        while True:
            try:
                events = await self._post(request, options)
            except APIStatusError as error:
                failure, fewer = as_model_error(error), options.without_refused(error)
                if fewer == options or isinstance(failure, ContextFull):
                    raise failure from error
                options = fewer
            except Exception as error:
                raise as_model_error(error) from error
            else:
                # Only now is it known that the options were the cause.
                self._options[model.id] = options & self._options.get(model.id, options)
                return _Stream(events, self._seconds_without_content)

    async def _post(self, request: Request, options: Options) -> AsyncStream[Any]:
        async with asyncio.timeout(self._seconds_without_content):
            return await self.sdk.post(
                "/v1/messages",
                body=request_body(request, options),
                options={"headers": request_headers(options, self.sdk.default_headers)},
                cast_to=object,
                stream=True,
                stream_cls=AsyncStream[Any],
            )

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
                    before = self.received
                    self.add(event)
                    if self.received > before and not limit.expired():
                        limit.reschedule(loop.time() + self._seconds)
            return self.build()
        except Exception as error:
            raise as_model_error(error) from error
