"""The Provider protocol, and the request and reply that pass through it."""

from dataclasses import dataclass
from typing import Any, Protocol

from gitteam.model.messages import ContentBlock, ModelMessage, PromptPrefix
from gitteam.model.prices import Model, Usage


@dataclass(frozen=True, kw_only=True)
class Request:
    model: Model
    prefix: PromptPrefix
    messages: list[ModelMessage]
    role: str
    labels: dict[str, Any]
    """The `member` and `task_id` for the events of this request."""
    effort: str | None = None
    retries: int | None = None
    """The most retries allowed. By default they go on for about a minute."""
    long_cache: bool = False
    """The prompt is worth caching for an hour, where a provider offers that at a higher price."""


@dataclass(frozen=True, kw_only=True)
class Reply:
    content: list[ContentBlock]
    """Only blocks that can be sent back to the API, and no tool call that must not run."""
    stop_reason: str
    """In the terms of the Messages API: `end_turn`, `tool_use`, `max_tokens` and so on."""
    explanation: str = ""
    """Why the model stopped, if the API says."""


class ReplyStream(Protocol):
    @property
    def usage(self) -> Usage:
        """The tokens that the server has reported. They are billed even if `read` fails."""

    @property
    def received(self) -> int:
        """How many characters of text, thinking and tool input have arrived."""

    async def read(self) -> Reply:
        """Read the whole reply or raise ModelError. Either way, close the stream."""


class Provider(Protocol):
    """Turns one request into one streamed reply, for one vendor's API. It never retries."""

    async def send(self, request: Request) -> ReplyStream:
        """Send the request and return as soon as the response begins, or raise ModelError."""

    async def close(self) -> None: ...
