"""Makes the SDK's client for the configured provider, and explains what is missing."""

import os
from importlib.util import find_spec
from typing import Any

import anthropic
import httpx2

from gitteam.config import Config
from gitteam.errors import GitteamError

Sdk = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex

_CLOUDS: dict[str, tuple[type[Sdk], str | None, str]] = {
    "bedrock": (anthropic.AsyncAnthropicBedrock, "botocore", "AWS_REGION and AWS credentials"),
    "vertex": (
        anthropic.AsyncAnthropicVertex,
        "google.auth",
        "CLOUD_ML_REGION and ANTHROPIC_VERTEX_PROJECT_ID",
    ),
    "foundry": (
        anthropic.AsyncAnthropicFoundry,
        None,
        "ANTHROPIC_FOUNDRY_API_KEY and ANTHROPIC_FOUNDRY_RESOURCE",
    ),
}


def sdk_client(config: Config) -> Sdk:
    fix = "Give `base_url` or ANTHROPIC_BASE_URL in full, such as http://localhost:11434."
    try:
        sdk = _client(config)
    except httpx2.InvalidURL as error:
        raise GitteamError(f"The model's address is not a URL: {error}.", fix) from None
    if sdk.base_url.scheme not in ("http", "https") or not sdk.base_url.host:
        raise GitteamError("The model's address does not start with http:// or https://.", fix)
    return sdk


def _client(config: Config) -> Sdk:
    options: dict[str, Any] = {
        "base_url": config.base_url,
        "max_retries": 0,  # The SDK's retries miss broken streams and have no time limit.
        "timeout": anthropic.Timeout(config.model_timeout, connect=5),
    }
    if config.provider == "anthropic":
        return _first_party(options)
    client, module, settings = _CLOUDS[config.provider]
    if module and not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise GitteamError(
            f'provider = "{config.provider}" needs packages that are not installed.',
            f"Run: pip install 'anthropic[{config.provider}]'",
        )
    try:
        return client(**options)
    except (anthropic.AnthropicError, ValueError) as error:
        raise GitteamError(
            f"{config.provider} is not set up: {error}", f"Set {settings}."
        ) from None


def _first_party(options: dict[str, Any]) -> Sdk:
    fix = "Create a key in the Claude Console, then: export ANTHROPIC_API_KEY=..."
    has_key = os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN")
    if options["base_url"] and not has_key:
        # A local server wants no key, but the SDK sends nothing without one.
        return anthropic.AsyncAnthropic(api_key="none", **options)
    try:
        sdk = anthropic.AsyncAnthropic(**options)
    except anthropic.AnthropicError as error:
        raise GitteamError(f"The Anthropic profile cannot be used: {error}", fix) from None
    if not (has_key or sdk.credentials):
        raise GitteamError("There is no key for the model: ANTHROPIC_API_KEY is not set.", fix)
    return sdk
