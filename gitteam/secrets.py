"""Recognising credentials, so that they reach no commit, log or model."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gitteam.config import Config

REDACTED = "[redacted]"
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"key|token|secret|passw|pwd|credential|auth|private|dsn|salt", re.I)
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,}")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_ASSIGNMENT = re.compile(
    r"""^\s*(?:export\s+)?["']?([^\s="']+?)["']?\s*[=:]\s*["']?([^"'\s,]+)""", re.MULTILINE
)
_MODEL_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_SHAPES = {
    "a private key": r"-----BEGIN (?:[A-Z]+ )*PRIVATE KEY(?: BLOCK)?-----",
    "an Anthropic API key": r"\bsk-ant-[\w-]{20,}",
    "an OpenAI API key": r"\bsk-(?:proj-[\w-]{40,}|[A-Za-z0-9]{48}\b)",
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,})",
    "a GitLab token": r"\bglpat-[\w-]{20,}",
    "an AWS access key": r"\b(?:AKIA|ASIA)(?![A-Z0-9]*EXAMPLE)[A-Z0-9]{16}\b",
    "a Google API key": r"\bAIza[\w-]{35}",
    "a Slack token": r"\bxox[abprs]-\d[\w-]{20,}",
    "a Stripe key": r"\b[sr]k_live_[A-Za-z0-9]{20,}",
    "an npm token": r"\bnpm_[A-Za-z0-9]{36}\b",
    "a PyPI token": r"\bpypi-AgE[\w-]{50,}",
}


@dataclass(frozen=True)
class Secrets:
    """The secret values that this run knows, each with where it came from."""

    known: tuple[tuple[str, str], ...] = ()

    @classmethod
    def granted(cls, config: Config, root: Path) -> "Secrets":
        variables = (*_MODEL_KEYS, *config.env, *config.setup_env)
        named = [(name, os.environ.get(name, ""), f"${name}") for name in variables]
        patterns = (pattern.strip("/") for pattern in config.copy)
        for pattern in (pattern for pattern in patterns if Path(pattern).parts):
            for path in filter(Path.is_file, root.glob(pattern)):
                pairs = _ASSIGNMENT.findall(path.read_text("utf-8-sig", "replace"))
                named += [(name, value, f"{name} in {path.name}") for name, value in pairs]
        known = {
            secret: origin
            for name, value, origin in named
            for secret in _secret_parts(name, value)
            if len(secret) >= _SHORTEST_SECRET
        }
        return cls(tuple(sorted(known.items(), key=lambda item: -len(item[0]))))

    def find(self, text: str) -> str | None:
        """What kind of credential `text` holds, without its value."""
        for value, origin in self.known:
            if value in text:
                return f"the value of {origin}"
        return next((kind for kind, shape in _SHAPES.items() if _holds(text, shape)), None)

    def hide_known(self, text: str) -> str:
        """For what a model reads: source code that only looks like a token stays editable."""
        for value, _ in self.known:
            text = text.replace(value, REDACTED)
        return text

    def redact(self, text: str) -> str:
        """For logs."""
        return re.sub("|".join(_SHAPES.values()), REDACTED, self.hide_known(text))


def _holds(text: str, shape: str) -> bool:
    # Without the word boundary `re` skips ahead to the prefix, far quicker on a large file.
    return bool(re.search(shape.removeprefix(r"\b"), text) and re.search(shape, text))


def _secret_parts(name: str, value: str) -> list[str]:
    """`NODE_ENV=production` is no secret, or no change could hold the word."""
    if _SECRET_NAME.search(name) or _RANDOM_LOOKING.fullmatch(value):
        return [value]
    return _URL_PASSWORD.findall(value)
