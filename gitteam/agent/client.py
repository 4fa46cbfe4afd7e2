"""Model calls for the whole team: budgeted, paced, cached and retried."""

import asyncio
import itertools
import random
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from anthropic import AsyncStream

from gitteam.agent.base import Assignment
from gitteam.agent.reply import Reply
from gitteam.agent.transcript import ModelMessage, PromptPrefix
from gitteam.config import Config
from gitteam.events import EventLog, ModelCalled, Notice
from gitteam.model.budget import Budget
from gitteam.model.errors import (
    BudgetSpent,
    ModelError,
    RateLimited,
    RetryableError,
    Stalled,
    classify,
)
from gitteam.model.pacing import Pacer
from gitteam.model.prices import Model
from gitteam.model.providers.anthropic.connection import Sdk, connect

FIRST_DELAY_SECONDS = 0.5
LONGEST_DELAY_SECONDS = 15
PATIENCE_SECONDS = 50
LONGEST_RETRY_AFTER_SECONDS = 120
_CACHED = {"cache_control": {"type": "ephemeral"}}


class ModelClient:
    def __init__(self, config: Config, budget: Budget, events: EventLog) -> None:
        self._config = config
        self._budget = budget
        self._events = events
        self._pacer = Pacer()
        self._replies = 0

    @cached_property
    def sdk(self) -> Sdk:
        return connect(self._config)

    def model(self, name: str) -> Model:
        return Model.named(name, self._config.provider)

    async def close(self) -> None:
        if "sdk" in vars(self):
            await self.sdk.close()

    async def ask(
        self,
        job: Assignment,
        setup: PromptPrefix,
        messages: list[ModelMessage],
        keep: Callable[[Reply], None] = lambda _: None,
    ) -> Reply:
        """A whole reply, or a ModelError. `keep` stores it before a crash could waste it."""
        body = _request_body(setup, messages, self.model(setup.model), job.role.effort)
        waited, stalls, replies = 0.0, 0, self._replies
        for attempt in itertools.count():
            try:
                return await self._attempt(job, setup, body, keep)
            except RetryableError as trouble:
                if isinstance(trouble, RateLimited) and replies != self._replies:
                    # Teammates are getting through: this is a queue, not an outage.
                    waited, replies = 0, self._replies
                delay = _delay(attempt, trouble)
                waited += delay
                stalls += isinstance(trouble, Stalled)
                if waited > _patience(trouble) or stalls > 1 or attempt == job.retries:
                    raise ModelError(_given_up(trouble, attempt + 1)) from None
                await self._back_off(job, trouble, delay)
        raise AssertionError

    async def _back_off(self, job: Assignment, trouble: RetryableError, delay: float) -> None:
        text = f"{trouble} Trying again in {delay:.1f} s."
        self._events.emit(Notice(text=text, level="warning", **job.labels))
        if isinstance(trouble, RateLimited):
            self._pacer.hold(delay)
        else:
            await asyncio.sleep(delay)

    async def _attempt(
        self,
        job: Assignment,
        setup: PromptPrefix,
        body: dict[str, Any],
        keep: Callable[[Reply], None],
    ) -> Reply:
        reply, started, whole = Reply(), time.monotonic(), False
        try:
            async with self._pacer.starting(setup.cache_key):
                if shortfall := self._budget.shortfall:
                    raise BudgetSpent(shortfall)
                started = time.monotonic()
                stream = await self.sdk.post(
                    "/v1/messages",
                    body=body,
                    cast_to=object,
                    stream=True,
                    stream_cls=AsyncStream[Any],
                )
            async with stream:
                async for event in stream:
                    reply.take(event)
                reply.finish()
                whole = True
        except ModelError:
            raise
        except Exception as error:
            raise classify(error) from error
        finally:
            # A reply that broke off or was cancelled is billed too.
            if reply.usage.total or reply.stop_reason:
                call = self._bill(job, self.model(setup.model), reply, time.monotonic() - started)
                reply.cost_usd = call.cost_usd or 0
                try:
                    if whole:
                        keep(reply)
                finally:
                    self._budget.record(call)
                    self._events.emit(call)
        self._replies += 1
        return reply

    def _bill(self, job: Assignment, model: Model, reply: Reply, seconds: float) -> ModelCalled:
        usage = reply.usage
        return ModelCalled(
            role=job.role.name,
            model=model.id,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cost_usd=model.cost_usd(usage),
            seconds=seconds,
            **job.labels,
        )


def _delay(attempt: int, trouble: RetryableError) -> float:
    backoff = min(FIRST_DELAY_SECONDS * 2.0 ** min(attempt, 10), LONGEST_DELAY_SECONDS)
    return max(trouble.retry_after, backoff * random.uniform(0.75, 1))


def _patience(trouble: RetryableError) -> float:
    """A server that says when to come back is alive, and is given longer."""
    return PATIENCE_SECONDS + min(2 * trouble.retry_after, LONGEST_RETRY_AFTER_SECONDS)


def _given_up(trouble: RetryableError, attempts: int) -> str:
    if trouble.retry_after > PATIENCE_SECONDS:
        return f"{trouble} It asks for a wait of {trouble.retry_after:.0f} s; try again then."
    return f"{trouble} That was try {attempts}; try again when the model is back."


def _request_body(
    setup: PromptPrefix, messages: list[ModelMessage], model: Model, effort: str | None
) -> dict[str, Any]:
    body = {
        "model": model.id,
        "max_tokens": model.max_output_tokens,
        "stream": True,
        "tools": setup.tools,
        "system": [{"type": "text", "text": setup.system, **_CACHED}],
        "messages": _with_cache_marks(messages),
        "output_config": effort and {"effort": effort},
    }
    return {key: value for key, value in body.items() if value}


def _with_cache_marks(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Mark this request's end, and the last one's: a mark looks back only 20 blocks."""
    marked = list(messages)
    for index in [i for i, message in enumerate(messages) if message["role"] == "user"][-2:]:
        *earlier, last = messages[index]["content"]
        marked[index] = {"role": "user", "content": [*earlier, last | _CACHED]}
    return marked
