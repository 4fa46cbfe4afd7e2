"""Which optional parts of a request one model takes on one server.

What the model's name tells is known from the start. The rest is learned from what the server
refuses, since a gateway or a cloud may lag behind Anthropic's own API.
"""

import json
import os
import re
from dataclasses import dataclass, replace

from anthropic import APIStatusError

from gitteam.model.claude_models import Claude
from gitteam.model.prices import Model

_WORDS_FOR = {
    "eager_input": r"eager_input_streaming",
    "fallbacks": r"\bfallbacks\b|'fallback'|server-side-fallback|\b[Bb]eta\b",
    "long_cache": r"\bttl\b",
    "effort": r"effort|output_config",
    # An error about one of these tools may list the other among those that it accepts.
    "web_search": r"tag 'web_search_|(?i:web[ _]search)\w*\W+(is |tool is )?not",
    "web_fetch": r"tag 'web_fetch_|(?i:web[ _]fetch)\w*\W+(is |tool is )?not",
}
_RECENT = frozenset({"eager_input", "fallbacks", "long_cache"})
_UNKNOWN_FIELD = re.compile(
    r"(unknown|unrecogni[sz]ed|unexpected|unsupported|extra\w*|additional) "
    r"(request )?(field|param|key|input|propert|argument|header)"
    r"|malformed|improperly formed|invalid (request|body|param|beta)",
    re.I,
)
_SMALLEST_OUTPUT_LIMIT = 1_024


@dataclass(frozen=True)
class Options:
    names: frozenset[str]
    max_tokens: int

    @classmethod
    def of(cls, model: Model) -> "Options":
        names = {"effort", "web_search", "web_fetch"}
        claude = Claude.behind(model.id, model.provider)
        if claude and os.environ.get("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS") != "1":
            names.add("eager_input")
            if claude.has_long_cache:
                names.add("long_cache")
            if claude.has_fallbacks and model.provider == "anthropic":
                names.add("fallbacks")
        return cls(frozenset(names), model.max_output_tokens)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __and__(self, other: "Options") -> "Options":
        return Options(self.names & other.names, min(self.max_tokens, other.max_tokens))

    def without_refused(self, error: APIStatusError) -> "Options":
        """Leave out what the error objects to. The result is equal if that is nothing of these."""
        if error.status_code not in (400, 422):
            return self
        message = str(error.api_message or error.message)
        # Some servers name the field beside the message, not in it.
        text = f"{json.dumps(error.body)}\n{message}"
        if named := {name for name in self.names if re.search(_WORDS_FOR[name], text)}:
            return replace(self, names=self.names - named)
        if re.search(r"max(imum)?[ _]tokens", message):
            numbers = map(int, re.findall(r"\b\d{4,6}\b", message))
            limits = [n for n in numbers if _SMALLEST_OUTPUT_LIMIT <= n < self.max_tokens]
            return replace(self, max_tokens=max(limits, default=self.max_tokens))
        return replace(self, names=self.names - _RECENT) if _UNKNOWN_FIELD.search(message) else self
