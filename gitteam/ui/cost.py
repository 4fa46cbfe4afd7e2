"""Adds up what model calls cost, in total and by task, role, model and run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gitteam import events as ev
from gitteam.text import cost_text, one_line, plural
from gitteam.ui.formatting import columns

HEADINGS = ("COST", "CALLS", "TOKENS IN", "TOKENS OUT", "CACHED")


@dataclass
class Spend:
    cost_usd: float = 0
    calls: int = 0
    unpriced_calls: int = 0
    unpriced_tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def add(self, call: ev.ModelCalled) -> None:
        self.calls += 1
        if call.cost_usd is None:
            self.unpriced_calls += 1
            self.unpriced_tokens += call.unpriced_tokens
        else:
            self.cost_usd += call.cost_usd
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
        return cost_text(self.cost_usd, self.unpriced_tokens)

    def cells(self) -> tuple[str, ...]:
        counts = (self.calls, self.prompt_tokens, self.output_tokens)
        return self.price, *(f"{count:,}" for count in counts), f"{self.cache_hit_rate:.0%}"

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "cache_hit_rate": self.cache_hit_rate}


class CostSummary:
    def __init__(self, events: Iterable[ev.Event]) -> None:
        self.total = Spend()
        self.by: dict[str, dict[str, Spend]] = {
            group: defaultdict(Spend) for group in ("task", "role", "model", "run")
        }
        for call in (event for event in events if isinstance(event, ev.ModelCalled)):
            self.total.add(call)
            self.by["task"][call.task_id or "(no task)"].add(call)
            self.by["role"][call.role].add(call)
            self.by["model"][call.model].add(call)
            self.by["run"][call.run].add(call)

    def highest_first(self, group: str) -> list[tuple[str, Spend]]:
        return sorted(self.by[group].items(), key=lambda item: -item[1].cost_usd)

    def to_json(self) -> dict[str, Any]:
        groups = {
            f"by_{group}": {name: spend.to_json() for name, spend in self.highest_first(group)}
            for group in self.by
        }
        return {"version": 1, "total": self.total.to_json(), **groups}

    def to_text(self) -> str:
        if not self.total.calls:
            return "Nothing has been spent."
        rows: list[tuple[str, ...]] = []
        for group in self.by:
            spends = self.highest_first(group)
            rows.append((group.upper(), *HEADINGS))
            rows += [(one_line(name, 40), *spend.cells()) for name, spend in spends]
            rows.append(("",) * (1 + len(HEADINGS)))
        lines = columns([*rows, ("Total", *self.total.cells())], numbers=len(HEADINGS))
        if unpriced := self.total.unpriced_calls:
            lines.append(f"Not in the cost: {plural(unpriced, 'call')} with no known price.")
        return "\n".join(lines)
