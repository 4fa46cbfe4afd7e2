"""One provider for each vendor's API."""

from gitteam.allocator import large_import
from gitteam.config import Config
from gitteam.model.base import Provider
from gitteam.model.vendors import VENDORS


@large_import()
def connect(config: Config, name: str) -> Provider:
    """Make a `Model.provider`. This imports its SDK, which is slow, but sends no request."""
    if name in VENDORS:
        from gitteam.model.providers.openai.provider import OpenAIProvider

        return OpenAIProvider(config, name)
    from gitteam.model.providers.anthropic.provider import AnthropicProvider

    return AnthropicProvider(config)
