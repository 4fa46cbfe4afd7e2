"""Learns from a team's past calls whether a role's prompts should be cached for an hour.

An hour's cache costs more for each token that is written to it. It pays only if conversations go
on after waits, as for CI or a review, that a five-minute cache does not outlast.
"""

from collections import defaultdict, deque
from dataclasses import dataclass

from gitteam.records import Record

SHORT_CACHE_SECONDS = 5 * 60
LONG_CACHE_SECONDS = 60 * 60
# These are in units of the input price: a write costs 2 or 1.25, and a read at most 0.1.
_EXTRA_FOR_LONG_WRITE = 2 - 1.25
_EXTRA_FOR_MISS = 1.25 - 0.1
_CALLS_REMEMBERED = 500


@dataclass(frozen=True)
class _Call:
    time: float = 0
    tokens: int = 0

    def saving_at(self, moment: float) -> float:
        """What an hour's cache saves the next call, if that is made at `moment`."""
        is_long_wait = SHORT_CACHE_SECONDS < moment - self.time < LONG_CACHE_SECONDS
        return _EXTRA_FOR_MISS * self.tokens if is_long_wait else 0


class CacheHistory:
    def __init__(self) -> None:
        self._last_calls: dict[tuple[str, str, str | None], _Call] = {}
        self._savings: defaultdict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=_CALLS_REMEMBERED)
        )

    def add(self, entry: Record) -> None:
        """Note what an hour's cache would have saved or lost on this call of the ledger."""
        role = str(entry.get("role"))
        agent = role, str(entry.get("member")), entry["task_id"]
        call, last = _Call(entry["time"], entry["tokens"]), self._last_calls.get(agent, _Call())
        if call.tokens < last.tokens:
            last = _Call()  # A conversation only grows, so this is a new one.
        extra = _EXTRA_FOR_LONG_WRITE * (call.tokens - last.tokens)
        self._savings[role].append(last.saving_at(call.time) - extra)
        self._last_calls[agent] = call

    def long_cache_pays(self, role: str, member: str, task_id: str | None, now: float) -> bool:
        """Tell whether it would have paid for the role's latest calls, and the wait just ended."""
        last = self._last_calls.get((role, member, task_id), _Call())
        return sum(self._savings[role]) + last.saving_at(now) > 0
