"""Makes the SDK's client for the configured provider, and explains what is missing."""

import os
from functools import partial
from importlib.util import find_spec
from typing import Any

import anthropic

from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.model.providers.failures import with_checked_address
from gitteam.model.vendors import way_without_claude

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
    return with_checked_address(partial(_client, config), fix)


def _client(config: Config) -> Sdk:
    options: dict[str, Any] = {
        "base_url": config.base_url,
        "max_retries": 0,  # The SDK's retries miss broken streams and have no time limit.
        "timeout": anthropic.Timeout(config.model_timeout, connect=5),
    }
    if config.provider == "anthropic":
        return _first_party(config, options)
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


def _first_party(config: Config, options: dict[str, Any]) -> Sdk:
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
        problem = "There is no key for the model: ANTHROPIC_API_KEY is not set."
        raise GitteamError(problem, f"{fix}\n{way_without_claude(config)}".strip())
    return sdk
