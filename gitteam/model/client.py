"""Makes the whole team's model calls: it paces them, retries them and charges the budget."""

import asyncio
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

from gitteam.errors import machine_fault_behind
from gitteam.events import EventLog, ModelCalled
from gitteam.model.base import Provider, Reply, Request
from gitteam.model.budget import Budget, call_event
from gitteam.model.errors import ModelError, RateLimited, RetryableError, Stalled
from gitteam.model.limits import local_time
from gitteam.model.metering import metered_usage
from gitteam.model.pacing import Pacer
from gitteam.model.prices import Usage

FIRST_DELAY_SECONDS = 0.5
LONGEST_DELAY_SECONDS = 15
RETRY_SECONDS = 50
LONGEST_RETRY_AFTER_SECONDS = 120

StoreReply = Callable[[Reply, int, float], None]
"""Takes a reply, its billed tokens and its cost in dollars, which is 0 if it has no price."""


class ModelClient:
    """Keeps each provider apart, so that a limit at one holds up no call to another."""

    def __init__(
        self, connect: Callable[[str], Provider], budget: Budget, events: EventLog
    ) -> None:
        self._connect = connect
        self._budget = budget
        self._events = events
        self._providers: dict[str, Provider] = {}
        self._connecting = threading.Lock()
        self._pacers: defaultdict[str, Pacer] = defaultdict(Pacer)
        self._replies: Counter[str] = Counter()

    def connect(self, name: str) -> Provider:
        """Return a provider. The first call makes it, which blocks while its SDK is imported."""
        with self._connecting:
            if name not in self._providers:
                self._providers[name] = self._connect(name)
            return self._providers[name]

    async def close(self) -> None:
        for provider in list(self._providers.values()):
            await provider.close()

    def long_cache_pays(self, role: str, member: str, task_id: str | None) -> bool:
        return self._budget.cache_history.long_cache_pays(role, member, task_id, time.time())

    async def ask(self, request: Request, store: StoreReply | None = None) -> Reply:
        """Return a whole reply, or raise ModelError. A fault of this machine raises OSError.

        `store` is called before the cost is recorded, so that a crash wastes no paid reply.
        """
        name = request.model.provider
        retries = stalls = 0
        waited, replies_seen = 0.0, self._replies[name]
        while True:
            try:
                return await self._attempt(request, store)
            except ModelError as error:
                if fault := machine_fault_behind(error):
                    raise OSError(str(fault)) from None
                if not isinstance(error, RetryableError):
                    raise
                if isinstance(error, RateLimited) and replies_seen != self._replies[name]:
                    # Other requests are getting through: this is a queue, not an outage.
                    waited, replies_seen = 0, self._replies[name]
                if isinstance(error, Stalled):
                    stalls += 1
                delay = _delay(retries, error)
                waited += delay
                if waited > _longest_wait(error) or stalls > 1 or retries == request.retries:
                    if not (isinstance(error, RateLimited) and error.retry_after):
                        raise _final_error(error, retries + 1) from None
                    await self._budget.provider_limits.wait_out(error)
                    waited = 0
                    continue
                self._events.warn(_retry_notice(error, delay), **request.labels)
                if isinstance(error, RateLimited):
                    self._pacers[name].hold(delay)
                else:
                    await asyncio.sleep(delay)
                retries += 1

    async def _attempt(self, request: Request, store: StoreReply | None) -> Reply:
        name = request.model.provider
        async with self._pacers[name].starting(request.prefix.cache_key):
            self._budget.check()
            provider = self._providers.get(name) or await self._connect_in_thread(name)
            started = time.monotonic()
            stream = await provider.send(request)
        reply = None
        try:
            reply = await stream.read()
        finally:
            # A reply that broke off or was cancelled is billed too.
            usage = metered_usage(request, stream, is_whole=reply is not None)
            calls = _calls(request, usage, time.monotonic() - started)
            try:
                if reply and store:
                    tokens = 0 if usage.is_free else usage.total
                    store(reply, tokens, sum(call.cost_usd or 0 for call in calls))
            finally:
                for call in calls:
                    self._budget.record(call)
                    self._events.emit(call)
        self._replies[name] += 1
        return reply

    async def _connect_in_thread(self, name: str) -> Provider:
        try:
            return await asyncio.to_thread(self.connect, name)
        except Exception as error:
            raise ModelError(f"The model call failed: {error}") from error


def _calls(request: Request, usage: Usage, seconds: float) -> list[ModelCalled]:
    """Return an event for each model that worked on the request."""
    billed = [(replace(request.model, id=each.model), each, 0.0) for each in usage.declined]
    if usage.total:
        billed.append((request.model.answering(usage), usage, seconds))
    return [
        call_event(request.role, model.id, used, model.cost_usd(used), took, request.labels)
        for model, used, took in billed
    ]


def _delay(retries: int, error: RetryableError) -> float:
    backoff = min(FIRST_DELAY_SECONDS * 2.0 ** min(retries, 10), LONGEST_DELAY_SECONDS)
    return max(error.retry_after, backoff * random.uniform(0.75, 1))


def _longest_wait(error: RetryableError) -> float:
    # A server that says when to come back is alive, so it is given longer.
    return RETRY_SECONDS + min(2 * error.retry_after, LONGEST_RETRY_AFTER_SECONDS)


def _retry_notice(error: RetryableError, delay: float) -> str:
    moment = f", at {local_time(time.time() + delay)}" if error.retry_after else ""
    return f"{error} Trying again in {delay:.1f} s{moment}."


def _final_error(error: RetryableError, attempts: int) -> ModelError:
    if (wait := error.retry_after) > RETRY_SECONDS:
        return ModelError(f"{error} It asks for a wait of {wait:.0f} s; try again then.")
    if attempts == 1:
        return ModelError(f"{error} If this is temporary, try again.")
    return ModelError(f"{error} That was try {attempts}; try again when the model is back.")
