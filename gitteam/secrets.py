"""Finds and redacts credentials, so that they reach no commit, log or model."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gitteam.config import Config

REDACTED = "[redacted]"
_MIN_SECRET_LENGTH = 8
_SECRET_NAME = re.compile(r"key|token|secret|passw|pwd|credential|auth|private|dsn|salt", re.I)
_RANDOM_LOOKING = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,}")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_ASSIGNMENT = re.compile(
    r"""^\s*(?:export\s+)?["']?([^\s="']+?)["']?\s*[=:]\s*["']?([^"'\s,]+)""", re.MULTILINE
)
_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
_PATTERNS = {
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
    known: tuple[tuple[str, str], ...] = ()
    """These are pairs of a secret value and where it came from, longest value first."""

    @classmethod
    def from_config(cls, config: Config, root: Path) -> "Secrets":
        """Collect the API keys, and the secrets in the variables and files that `config` grants."""
        variables = (*_KEY_VARIABLES, *config.env, *config.setup_env)
        named = [(name, os.environ.get(name, ""), f"${name}") for name in variables]
        for path in filter(Path.is_file, config.paths_to_copy(root)):
            pairs = _ASSIGNMENT.findall(path.read_text("utf-8-sig", "replace"))
            named += [(name, value, f"{name} in {path.name}") for name, value in pairs]
        known = {
            secret: origin
            for name, value, origin in named
            for secret in _secret_parts(name, value)
            if len(secret) >= _MIN_SECRET_LENGTH
        }
        return cls(tuple(sorted(known.items(), key=lambda item: -len(item[0]))))

    def find(self, text: str) -> str | None:
        """Describe a credential in `text` without giving its value, or return None."""
        for value, origin in self.known:
            if value in text:
                return f"the value of {origin}"
        return next((kind for kind, regex in _PATTERNS.items() if _contains(text, regex)), None)

    def redact_known(self, text: str) -> str:
        """Redact only known values, so that a model can still edit code that looks like a token."""
        for value, _ in self.known:
            text = text.replace(value, REDACTED)
        return text

    def redact(self, text: str) -> str:
        """Redact known values and anything that looks like a credential, for logs."""
        return re.sub("|".join(_PATTERNS.values()), REDACTED, self.redact_known(text))


def _contains(text: str, regex: str) -> bool:
    # Try without the word boundary first: `re` then jumps to the prefix, which is far quicker.
    return bool(re.search(regex.removeprefix(r"\b"), text) and re.search(regex, text))


def _secret_parts(name: str, value: str) -> list[str]:
    """Return the secret parts of a variable. An ordinary one (`NODE_ENV=production`) has none."""
    if _SECRET_NAME.search(name) or _RANDOM_LOOKING.fullmatch(value):
        return [value]
    return _URL_PASSWORD.findall(value)
