"""Sends a request to the Responses or the Chat Completions API."""

import asyncio
from functools import partial
from typing import Any

import openai

from gitteam.config import Config
from gitteam.model.base import ReplyStream, Request
from gitteam.model.providers.openai import chat, responses
from gitteam.model.providers.openai.connection import sdk_client
from gitteam.model.providers.openai.errors import as_model_error
from gitteam.model.providers.openai.options import Options
from gitteam.model.providers.stream import THINKING_FACTOR, Stream
from gitteam.model.vendors import VENDORS


class OpenAIProvider:
    def __init__(self, config: Config, name: str) -> None:
        self.sdk = sdk_client(name)
        self._api = responses if name == "openai" else chat
        self._as_model_error = partial(as_model_error, VENDORS[name])
        self._seconds_of_silence = config.model_timeout
        self._seconds_without_content = THINKING_FACTOR * config.model_timeout
        self._accepted: dict[tuple[str, str | None], Options] = {}

    async def send(self, request: Request) -> ReplyStream:
        """Send the request, and again without any option that the server refuses by name."""
        wanted = (request.model.id, request.effort)
        options = self._accepted.get(wanted) or Options.of(request)
        while True:
            try:
                events = await self._post(request, options)
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                fewer = options.without_refused(str(error.body))
                if fewer == options:
                    raise self._as_model_error(error) from error
                options = fewer
            except Exception as error:
                raise self._as_model_error(error) from error
            else:
                self._accepted[wanted] = options
                builder = self._api.ReplyBuilder(request)
                return Stream(events, builder, self._seconds_without_content, self._as_model_error)

    async def _post(self, request: Request, options: Options) -> openai.AsyncStream[Any]:
        # These APIs need not send pings, so a model that reasons may be silent for long.
        silence = self._seconds_without_content if options.reasons else self._seconds_of_silence
        async with asyncio.timeout(self._seconds_without_content):
            # Events stay plain dictionaries. Typed ones cost CPU time, and local servers' differ.
            return await self.sdk.post(
                self._api.PATH,
                body=self._api.request_body(request, options),
                options={
                    "timeout": openai.Timeout(silence, connect=5),
                    "security": {"bearer_auth": True},
                },
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[Any],
            )

    async def close(self) -> None:
        await self.sdk.close()
