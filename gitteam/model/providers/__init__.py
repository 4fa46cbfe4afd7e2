"""One provider for each vendor's API."""

from gitteam.config import Config
from gitteam.model.base import Provider


def connect(config: Config) -> Provider:
    """Make the configured provider. This imports its SDK, which is slow, but sends no request."""
    from gitteam.model.providers.anthropic.provider import AnthropicProvider

    return AnthropicProvider(config)
