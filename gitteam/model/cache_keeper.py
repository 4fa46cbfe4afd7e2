"""Keeps a waiting conversation in Claude's prompt cache, while that is cheaper than a miss.

The cache lasts five minutes from its last use. A request for no output renews it for the price of
a cache read, which is at most a twelfth of what a miss costs.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from gitteam.errors import GitteamError
from gitteam.model.base import Reply, Request
from gitteam.model.claude_models import Claude
from gitteam.model.errors import ModelError
from gitteam.model.prices import Model, Usage

CHECK_SECONDS = 10
_RENEW_AFTER_SECONDS = 270
_CACHE_SECONDS = 300
_SHARE_OF_A_MISS = 1 / 3
"""The most that one wait may cost. Many conversations never go on, as their change lands."""

MayGoOn = Callable[[], Awaitable[bool]]


@dataclass
class _Entry:
    request: Request
    usage: Usage
    used_at: float
    renewals: int = 0
    may_go_on: MayGoOn | None = None
    """This is None during a turn, which is sure to go on."""


class CacheKeeper:
    def __init__(
        self,
        ask: Callable[[Request], Awaitable[Reply]],
        before_request: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        # The event loop's clock stands still while the machine sleeps, and the cache's does not.
        self.clock = time.time
        self._ask = ask
        self._before_request = before_request
        self._entries: dict[str, _Entry] = {}
        self._checking: asyncio.Task[None] | None = None

    def keep(self, conversation: str, request: Request, usage: Usage, sent_at: float) -> None:
        """Keep what a request has put in the cache, until the conversation's next request."""
        if _is_in_claudes_cache(request.model, usage):
            # With no member, a renewal does not pass for a sign of life from the agent.
            labels = {**request.labels, "member": None}
            renewal = replace(request, labels=labels, only_renews_cache=True)
            self._entries[conversation] = _Entry(renewal, usage, sent_at)
            self._checking = self._checking or asyncio.create_task(self._check_regularly())

    def forget(self, conversation: str) -> None:
        self._entries.pop(conversation, None)

    def end_turn(self, conversation: str, may_go_on: MayGoOn | None) -> None:
        if not may_go_on:
            self.forget(conversation)
        elif entry := self._entries.get(conversation):
            entry.may_go_on = may_go_on

    async def renew_what_is_due(self) -> None:
        if self._before_request:
            await self._before_request()
        entries = self._entries.items()
        due = [name for name, entry in entries if self._age(entry) >= _RENEW_AFTER_SECONDS]
        await asyncio.gather(*map(self._renew, due))

    async def close(self) -> None:
        if self._checking:
            self._checking.cancel()
            await asyncio.wait([self._checking])

    async def _check_regularly(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await self.renew_what_is_due()

    async def _renew(self, conversation: str) -> None:
        """Only a renewal that read the cache is followed by another. A failure costs one miss."""
        if not (entry := self._entries.get(conversation)):
            return
        with suppress(ModelError, GitteamError, OSError):
            if await self._is_worth_renewing(entry):
                entry.used_at = self.clock()
                entry.renewals += 1
                usage = (await self._ask(entry.request)).usage
                if usage.cache_read_tokens > usage.total / 2:
                    return
        if self._entries.get(conversation) is entry:
            self.forget(conversation)

    async def _is_worth_renewing(self, entry: _Entry) -> bool:
        if entry.may_go_on and not await entry.may_go_on():
            return False
        model, tokens = entry.request.model.answering(entry.usage), entry.usage.prompt_tokens
        read = model.cost_usd(Usage(cache_read_tokens=tokens)) or 0
        write = model.cost_usd(Usage(cache_write_tokens=tokens)) or 0
        is_affordable = (entry.renewals + 1) * read < _SHARE_OF_A_MISS * (write - read)
        return is_affordable and self._age(entry) < _CACHE_SECONDS

    def _age(self, entry: _Entry) -> float:
        return self.clock() - entry.used_at


def _is_in_claudes_cache(model: Model, usage: Usage) -> bool:
    if model.has_vendor or usage.fell_back or not Claude.behind(model.id, model.provider):
        return False
    return usage.cache_read_tokens + usage.cache_write_tokens > usage.prompt_tokens / 2
