"""The API's prompt cache: what a request reads and writes, and how long an entry lasts."""

import time

from tests.support.api_rules import breakpoints

_LOOKBACK = 20
_SMALLEST_PREFIX = 1024
_SECONDS = {"5m": 300, "1h": 3600}


class PromptCache:
    def __init__(self):
        self.clock = time.time
        self._entries = {}

    def usage(self, request):
        """Count the input tokens of `request`, and keep what it asks to have cached."""
        model, prefixes, now = request.body["model"], request.prefixes, self.clock()
        marks = {
            n: ttl
            for n, ttl in breakpoints(request).items()
            if prefixes[n].tokens >= _SMALLEST_PREFIX
        }
        in_reach = (p for n in marks for p in prefixes[max(0, n - _LOOKBACK) : n + 1])
        read = 0
        for prefix in in_reach:
            used, ttl = self._entries.get((model, prefix.digest), (None, None))
            if ttl and now - used < _SECONDS[ttl]:
                read = max(read, prefix.tokens)
                self._entries[model, prefix.digest] = now, ttl
        # What is read keeps its lifetime. Only what follows it is written, and paid for.
        written = {n: ttl for n, ttl in marks.items() if prefixes[n].tokens > read}
        self._entries |= {(model, prefixes[n].digest): (now, ttl) for n, ttl in written.items()}
        cached = max((prefixes[n].tokens for n in written), default=read)
        for_an_hour = max((prefixes[n].tokens for n in written if marks[n] == "1h"), default=read)
        return {
            "input_tokens": prefixes[-1].tokens - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
            "cache_creation": {
                "ephemeral_1h_input_tokens": for_an_hour - read,
                "ephemeral_5m_input_tokens": cached - for_an_hour,
            },
        }
