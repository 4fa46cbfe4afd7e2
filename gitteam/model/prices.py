"""Model names, limits and prices."""

import os
from dataclasses import dataclass
from functools import cached_property

import genai_prices

from gitteam.model.vendors import VENDORS, split_vendor

ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    # Opus 5.6 costs the same, but refuses organisations without 30-day data retention.
    "opus": "claude-opus-5-5",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
_PRICE_LISTS = {"bedrock": "aws", "vertex": "google", "foundry": "azure", "gemini": "google"}


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int = 0
    """Only the tokens that were neither read from the cache nor written to it."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    web_searches: int = 0

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.output_tokens


@dataclass(frozen=True)
class Model:
    id: str
    provider: str
    """The vendor that its name started with, or else the `provider` of the config."""

    @classmethod
    def named(cls, name: str, provider: str) -> "Model":
        """Look up an alias or an id. Claude Code's environment variables can redefine an alias."""
        vendor, model_id = split_vendor(name)
        if vendor:
            return cls(model_id, vendor)
        alias = name.lower()
        if alias not in ALIASES:
            return cls(name, provider)
        prefix = "global.anthropic." if provider == "bedrock" else ""
        chosen = os.environ.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")
        return cls(chosen or prefix + ALIASES[alias], provider)

    @property
    def has_vendor(self) -> bool:
        return self.provider in VENDORS

    @property
    def name(self) -> str:
        """The name that `named` turns back into this model."""
        return f"{self.provider}:{self.id}" if self.has_vendor else self.id

    @property
    def max_output_tokens(self) -> int:
        return 64_000 if "claude" in self.id else 8_192

    @cached_property
    def context_window(self) -> int | None:
        price = self._price(Usage())
        return price.model.context_window if price else None

    def cost_usd(self, usage: Usage) -> float | None:
        price = self._price(usage)
        return float(price.total_price) if price else None

    def _price(self, usage: Usage) -> genai_prices.types.PriceCalculation | None:
        counts = genai_prices.Usage(**{**vars(usage), "input_tokens": usage.prompt_tokens})
        price_list = _PRICE_LISTS.get(self.provider)
        try:
            return genai_prices.calc_price(counts, self.id, provider_id=price_list)
        except LookupError:
            return None
