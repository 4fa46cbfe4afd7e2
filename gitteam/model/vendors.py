"""The vendors that a model's name can start with, as in `openai:NAME`, and their settings."""

import os
from dataclasses import dataclass

from gitteam.config import CONFIG_FILE, Config
from gitteam.errors import GitteamError


@dataclass(frozen=True, kw_only=True)
class Vendor:
    key_variable: str
    url_variable: str
    default_url: str
    example_model: str

    @property
    def url(self) -> str:
        return os.environ.get(self.url_variable, "").strip() or self.default_url


_OPENAI = Vendor(
    key_variable="OPENAI_API_KEY",
    url_variable="OPENAI_BASE_URL",
    default_url="https://api.openai.com/v1",
    example_model="gpt-6.2-sol",
)
_GEMINI = Vendor(
    key_variable="GEMINI_API_KEY",
    url_variable="GEMINI_BASE_URL",
    default_url="https://generativelanguage.googleapis.com/v1beta/openai",
    example_model="gemini-3.8-flash",
)
VENDORS = {"openai": _OPENAI, "openai-chat": _OPENAI, "gemini": _GEMINI}


def split_vendor(name: str) -> tuple[str | None, str]:
    """Return the vendor that a model's name starts with, if any, and the rest of the name."""
    prefix, colon, rest = name.partition(":")
    if not colon or (vendor := prefix.strip().lower()) not in VENDORS:
        return None, name
    if not rest.strip():
        example = f"{vendor}:{VENDORS[vendor].example_model}"
        raise GitteamError(f"The model `{name}` lacks a name.", f"Write it as in `{example}`.")
    return vendor, rest.strip()


def names_vendor(name: str | None) -> bool:
    return split_vendor(name or "")[0] is not None


def is_claude_set_up(config: Config) -> bool:
    variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE")
    has_key = any(map(os.environ.get, variables))
    return has_key or config.provider != "anthropic" or bool(config.base_url)


def way_without_claude(config: Config) -> str:
    """Say what to change to use another vendor's key. Return "" if there is no such key."""
    if names_vendor(config.model):
        return "Or remove the Claude model that `review_model` or a role's `model` names."
    for prefix, vendor in VENDORS.items():
        if os.environ.get(vendor.key_variable):
            name = f"{prefix}:{vendor.example_model}"
            names_claude = config.review_model and not names_vendor(config.review_model)
            without = " and without `review_model`" if names_claude else ""
            return (
                f"Or use your {vendor.key_variable}, with this line in {CONFIG_FILE}{without}:\n"
                f'  model = "{name}"\n'
                f"Until that is on the target branch, `gitteam review` needs: --model {name}"
            )
    return ""
