"""What a run may spend, and what it has spent."""

from pathlib import Path
from typing import Any

from gitteam.config import Config
from gitteam.events import ModelCalled
from gitteam.model.cache_history import CacheHistory
from gitteam.model.errors import BudgetSpent
from gitteam.model.ledger import entry_for, read_entries
from gitteam.model.limits import UsageLimits
from gitteam.model.prices import Usage
from gitteam.storage import append_record

_RAISE_BUDGET = "Raise `budget_usd` to go on."


class Budget:
    """Counts dollars for models with a known price, and tokens for the others."""

    def __init__(self, ledger: Path | None, run_id: str, config: Config) -> None:
        self.limit_usd = config.budget_usd
        self.spent_usd = 0.0
        self.unpriced_tokens = 0
        self.cache_history = CacheHistory()
        self.provider_limits = UsageLimits()
        self._token_limit = config.max_tokens
        self._ledger = ledger
        self._run_id = run_id
        for entry in read_entries(ledger) if ledger else []:
            self.cache_history.add(entry)
            if entry["run"] == run_id:
                self._count(entry)

    def set_limit(self, usd: float) -> None:
        self.limit_usd = usd

    @property
    def exhausted(self) -> bool:
        return self.exhausted_reason is not None

    @property
    def exhausted_reason(self) -> str | None:
        """Say which limit is reached and how to raise it, or return None if none is."""
        if self.spent_usd >= self.limit_usd:
            return f"The budget of ${self.limit_usd:g} is spent. {_RAISE_BUDGET}"
        if self.unpriced_tokens >= self._token_limit:
            return (
                f"The cap of {self._token_limit:,} tokens for models with no known price is "
                "reached. Raise `max_tokens` to go on."
            )
        return None

    def check(self) -> None:
        if self.exhausted_reason:
            raise BudgetSpent(self.exhausted_reason)

    def record(self, call: ModelCalled) -> None:
        entry = entry_for(call, self._run_id)
        self._count(entry)
        self.cache_history.add(entry)
        if self._ledger:
            append_record(self._ledger, entry)

    def _count(self, entry: dict[str, Any]) -> None:
        if entry["cost_usd"] is None:
            self.unpriced_tokens += entry["tokens"]
        else:
            self.spent_usd += entry["cost_usd"]


def says_budget_is_spent(text: str) -> bool:
    """Tell whether a failure, such as a review without a verdict, was for lack of money."""
    return _RAISE_BUDGET in text


def call_event(
    role: str, model: str, usage: Usage, cost: float | None, seconds: float, labels: dict[str, Any]
) -> ModelCalled:
    return ModelCalled(
        role=role,
        model=model,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cost_usd=cost,
        seconds=seconds,
        **labels,
    )
