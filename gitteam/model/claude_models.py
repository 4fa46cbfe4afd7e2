"""Claude Code's names for Claude's models, and what each version of Claude accepts."""

import os
import re
from dataclasses import dataclass

ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    # Opus 5.6 costs the same, but refuses organisations without 30-day data retention.
    "opus": "claude-opus-5-5",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
_SYNONYMS = {"default": "sonnet", "opusplan": "sonnet", "best": "opus"}
_LONG_CONTEXT = re.compile(r"\s*\[1m\]$", re.I)
# This matches claude-3-5-haiku, claude-opus-4-1 and claude-sonnet-4, but takes no date for a part.
_VERSION = re.compile(r"claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?", re.I)


def plain_name(name: str) -> str:
    """Return the alias or id that a name of Claude Code's stands for."""
    name = _LONG_CONTEXT.sub("", name)
    return _SYNONYMS.get(name.lower(), name)


def planning_name(name: str) -> str:
    """Return the name to use for an agent that plans."""
    return "opus" if _LONG_CONTEXT.sub("", name).lower() == "opusplan" else name


def api_id(name: str, provider: str) -> str:
    """Look up an alias or an id. Claude Code's environment variables can redefine an alias."""
    name = plain_name(name)
    if (alias := name.lower()) not in ALIASES:
        return name
    if chosen := os.environ.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL"):
        return _LONG_CONTEXT.sub("", chosen)
    return f"global.anthropic.{ALIASES[alias]}" if provider == "bedrock" else ALIASES[alias]


@dataclass(frozen=True)
class Claude:
    """One version of Claude. The defaults stand for a current model."""

    family: str = ""
    version: float = 5

    @classmethod
    def behind(cls, model_id: str, provider: str) -> "Claude | None":
        """Return None for another model, which a server with the same API may offer."""
        if match := _VERSION.search(model_id):
            return cls((match[1] or "").lower(), float(f"{match[2]}.{match[3] or 0}"))
        # A cloud lets its user name a deployment or an inference profile freely.
        is_cloud = provider in ("bedrock", "vertex", "foundry")
        return cls() if is_cloud or "claude" in model_id.lower() else None

    @property
    def max_output_tokens(self) -> int:
        if self.version < 3.5:
            return 4_096
        if self.version < 3.7:
            return 8_192
        return 32_000 if self.family == "opus" and self.version < 4.5 else 64_000

    @property
    def has_long_cache(self) -> bool:
        return self.version >= 4.5

    @property
    def has_fallbacks(self) -> bool:
        return self.version >= 5

    def effort_for(self, wanted: str) -> str | None:
        """Return the highest level up to `wanted` that the model takes, or None if it has none."""
        if self.version < 4.5 or (self.version == 4.5 and self.family != "opus"):
            return None
        if (wanted == "max" and self.version < 4.6) or (wanted == "xhigh" and self.version < 4.7):
            return "high"
        return wanted
