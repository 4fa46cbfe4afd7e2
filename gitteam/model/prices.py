"""Model names, limits and prices."""

import re
from dataclasses import dataclass
from functools import cached_property

import genai_prices

from gitteam.model.claude_models import Claude, api_id
from gitteam.model.vendors import VENDORS, split_vendor

_PRICE_LISTS = {"bedrock": "aws", "vertex": "google", "foundry": "azure", "gemini": "google"}
_CLOSED_MODEL = re.compile(r"(ft:)?(gpt-\d|o\d|chatgpt|codex|claude|gemini)")


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int = 0
    """Only the tokens that were neither read from the cache nor written to it."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of `cache_write_tokens` that is kept for an hour."""
    web_searches: int = 0
    model: str = ""
    """The model that the server says has answered."""
    fell_back: bool = False
    """The requested model refused, and `model` answered in its place."""
    declined: tuple["Usage", ...] = ()
    """What the models that refused had used by then. It is billed on top of this."""
    is_free: bool = False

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
        """Look up an alias or an id, which may start with a vendor."""
        vendor, model_id = split_vendor(name)
        if vendor:
            return cls(model_id, vendor)
        return cls(api_id(name, provider), provider)

    @property
    def has_vendor(self) -> bool:
        return self.provider in VENDORS

    @property
    def name(self) -> str:
        """The name that `named` turns back into this model."""
        return f"{self.provider}:{self.id}" if self.has_vendor else self.id

    @property
    def max_output_tokens(self) -> int:
        claude = Claude.behind(self.id, self.provider)
        return claude.max_output_tokens if claude else 8_192

    @property
    def context_window(self) -> int | None:
        return self._listing.model.context_window if self._listing else None

    def answering(self, usage: Usage) -> "Model":
        """Return the model to bill: the server's, after a fallback or if this name has no price."""
        is_claude = "claude" in usage.model and not self.has_vendor
        if usage.fell_back or (is_claude and self._listing is None):
            return Model(usage.model, self.provider)
        return self

    def cost_usd(self, usage: Usage) -> float | None:
        price = self._price(Usage() if usage.is_free else usage)
        return float(price.total_price) if price else None

    @cached_property
    def _listing(self) -> genai_prices.types.PriceCalculation | None:
        return self._price(Usage())

    def _price(self, usage: Usage) -> genai_prices.types.PriceCalculation | None:
        counts = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_write_1h_tokens=usage.cache_write_1h_tokens,
            web_searches=usage.web_searches,
        )
        # A Bedrock ARN ends in the id of a model, unless it names a profile of the user's own.
        # Gemini lists its models as `models/NAME`.
        name = self.id.rpartition("/")[2] if self.id.startswith(("arn:", "models/")) else self.id
        price_list = _PRICE_LISTS.get(self.provider)
        try:
            if self.has_vendor and not (price_list or _CLOSED_MODEL.match(name)):
                # An open model costs what the service at that address asks, or else is your own.
                url = VENDORS[self.provider].url
                return genai_prices.calc_price(counts, name, provider_api_url=url)
            return genai_prices.calc_price(counts, name, provider_id=price_list)
        except LookupError:
            return None
