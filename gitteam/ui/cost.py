"""Spend, split by run, task, role and model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gitteam import events as ev
from gitteam.text import one_line, plural
from gitteam.ui.formatting import columns, dollars

HEADINGS = ("COST", "CALLS", "TOKENS IN", "TOKENS OUT", "CACHED")
NO_TASK = "(no task)"


@dataclass
class Spend:
    cost_usd: float = 0
    calls: int = 0
    unpriced_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def add(self, call: ev.ModelCalled) -> None:
        self.cost_usd += call.cost_usd or 0
        self.calls += 1
        self.unpriced_calls += call.cost_usd is None
        self.input_tokens += call.input_tokens
        self.output_tokens += call.output_tokens
        self.cache_read_tokens += call.cache_read_tokens
        self.cache_write_tokens += call.cache_write_tokens

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def cache_hit_rate(self) -> float:
        return self.cache_read_tokens / self.prompt_tokens if self.prompt_tokens else 0

    @property
    def price(self) -> str:
        if self.unpriced_calls == self.calls > 0:
            return "unknown"
        return dollars(self.cost_usd) + "+" * bool(self.unpriced_calls)

    def cells(self) -> tuple[str, ...]:
        counts = (self.calls, self.prompt_tokens, self.output_tokens)
        return self.price, *(f"{count:,}" for count in counts), f"{self.cache_hit_rate:.0%}"

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "cache_hit_rate": self.cache_hit_rate}


class Bill:
    def __init__(self, events: Iterable[ev.Event]) -> None:
        self.total = Spend()
        self.by: dict[str, dict[str, Spend]] = {
            split: defaultdict(Spend) for split in ("task", "role", "model", "run")
        }
        for call in (event for event in events if isinstance(event, ev.ModelCalled)):
            self.total.add(call)
            names = (call.task_id or NO_TASK, call.role, call.model, call.run)
            for shares, name in zip(self.by.values(), names, strict=True):
                shares[name].add(call)

    def dearest_first(self, split: str) -> list[tuple[str, Spend]]:
        return sorted(self.by[split].items(), key=lambda share: -share[1].cost_usd)

    def to_json(self) -> dict[str, Any]:
        splits = {
            f"by_{split}": {name: spend.to_json() for name, spend in self.dearest_first(split)}
            for split in self.by
        }
        return {"version": 1, "total": self.total.to_json(), **splits}

    def to_text(self) -> str:
        if not self.total.calls:
            return "Nothing has been spent."
        rows: list[tuple[str, ...]] = []
        for split in self.by:
            shares = self.dearest_first(split)
            rows.append((split.upper(), *HEADINGS))
            rows += [(one_line(name, 40), *spend.cells()) for name, spend in shares]
            rows.append(("",) * (1 + len(HEADINGS)))
        lines = columns([*rows, ("Total", *self.total.cells())], numbers=len(HEADINGS))
        if unpriced := self.total.unpriced_calls:
            lines.append(f"Not in the cost: {plural(unpriced, 'call')} with no known price.")
        return "\n".join(lines)
