"""Sends a request to the Messages API and reads the response."""

import asyncio
from typing import Any

from anthropic import APIStatusError, AsyncStream

from gitteam.config import Config
from gitteam.model.base import ReplyStream, Request
from gitteam.model.errors import ContextFull
from gitteam.model.providers.anthropic.connection import sdk_client
from gitteam.model.providers.anthropic.errors import as_model_error
from gitteam.model.providers.anthropic.options import Options
from gitteam.model.providers.anthropic.reply import ReplyBuilder
from gitteam.model.providers.anthropic.request import request_body, request_headers
from gitteam.model.providers.stream import THINKING_FACTOR, Stream


class AnthropicProvider:
    def __init__(self, config: Config) -> None:
        self.sdk = sdk_client(config)
        self._seconds_without_content = THINKING_FACTOR * config.model_timeout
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
                return Stream(events, ReplyBuilder(), self._seconds_without_content, as_model_error)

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
