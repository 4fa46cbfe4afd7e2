"""Makes the SDK's client for a vendor, with that vendor's key and address and no other's."""

import os
from functools import partial

import openai

from gitteam.errors import GitteamError
from gitteam.model.providers.failures import with_checked_address
from gitteam.model.vendors import VENDORS


class _GeminiClient(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Leave out OpenAI's organisation, project and custom headers, which the SDK would add."""
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "Authorization": f"Bearer {self.api_key}",
        }


def sdk_client(name: str) -> openai.AsyncOpenAI:
    vendor = VENDORS[name]
    fix = f"Give {vendor.url_variable} in full, such as {vendor.default_url}."
    client = _GeminiClient if name == "gemini" else openai.AsyncOpenAI
    # The SDK's retries miss broken streams and have no time limit.
    make_client = partial(client, api_key=_key(name), base_url=vendor.url, max_retries=0)
    return with_checked_address(make_client, fix)


def _key(name: str) -> str:
    vendor = VENDORS[name]
    variable = vendor.key_variable
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise GitteamError(f"{variable} has a character that no key has.", "Copy the key again.")
    if key:
        return key
    fix = f"Run: export {variable}=..."
    if name == "openai-chat":
        if vendor.url != vendor.default_url:
            return "none"  # A local server wants no key, but the SDK sends nothing without one.
        fix += f"\nFor a server of your own, set {vendor.url_variable} to its address instead."
    raise GitteamError(f"There is no key for the `{name}:` model: {variable} is not set.", fix)
