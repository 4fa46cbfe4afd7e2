"""The parts of a request that some models and servers refuse."""

import re
from dataclasses import dataclass, replace

from gitteam.model.base import Request

_REASONING_MODEL = re.compile(
    r"(^|[/:])(o\d|gpt-[5-9](?!.*-chat)|gpt-oss|codex-|gemini-(2\.5|[3-9]|\w+-latest))"
)
_ABOVE_HIGH = ("xhigh", "max")


@dataclass(frozen=True, kw_only=True)
class Options:
    reasons: bool
    """The model is known to reason before it answers, and may send nothing meanwhile."""
    effort: str | None
    asks_for_usage: bool = True

    @classmethod
    def of(cls, request: Request) -> "Options":
        reasons = bool(_REASONING_MODEL.search(request.model.id))
        effort = request.effort if reasons else None
        if effort in _ABOVE_HIGH and request.model.provider != "openai":
            effort = "high"
        return cls(reasons=reasons, effort=effort)

    def without_refused(self, refusal: str) -> "Options":
        """Return the options to try after the server refused a request with this text."""
        if self.effort and re.search(r"effort|thinking", refusal, re.IGNORECASE):
            return replace(self, effort="high" if self.effort in _ABOVE_HIGH else None)
        if re.search(r"stream_options|include_usage", refusal):
            return replace(self, asks_for_usage=False)
        return self
