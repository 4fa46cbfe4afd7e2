"""The failures that look alike at every vendor: timeouts, lost connections and full contexts."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Protocol, TypeVar

import httpx2

from gitteam.errors import GitteamError
from gitteam.model.errors import ModelError, RetryableError, Stalled
from gitteam.secrets import REDACTED
from gitteam.secrets.keys import Keys
from gitteam.text import one_line

TOO_LONG = re.compile(
    r"(prompt|input) is too long|context[ _](window|length|size|limit)"
    r"|maximum (model|prompt) length|input token count.*exceeds"
    r"|reduce the length of the messages|model token limit",
    re.IGNORECASE,
)
STATUS_FIXES = {
    402: "Check your account's billing.",
    403: "Check that your key may use this model.",
}


class _Client(Protocol):
    @property
    def base_url(self) -> httpx2.URL: ...


_Sdk = TypeVar("_Sdk", bound=_Client)


def with_checked_address(make_client: Callable[[], _Sdk], fix: str) -> _Sdk:
    try:
        sdk = make_client()
    except httpx2.InvalidURL as error:
        raise GitteamError(f"The model's address is not a URL: {error}.", fix) from None
    if sdk.base_url.scheme not in ("http", "https") or not sdk.base_url.host:
        raise GitteamError("The model's address does not start with http:// or https://.", fix)
    return sdk


def server_message(text: str) -> str:
    """Shorten a server's error. It may quote the key, and half a key would escape redaction."""
    return one_line(Keys.of_user().redact(text, REDACTED), 400)


def without_answer(error: Exception, unreachable_host: str | None) -> ModelError:
    """Explain a failure that is not the server's own error message."""
    if isinstance(error, TimeoutError):
        return Stalled("The model's reply made no progress. If it is slow, raise `model_timeout`.")
    cause = error.__cause__ or error
    if isinstance(cause, httpx2.ReadTimeout | httpx2.WriteTimeout):
        return Stalled("The model sent nothing for too long. If it is slow, raise `model_timeout`.")
    if unreachable_host:
        return RetryableError(
            f"The model at {unreachable_host} cannot be reached: {cause!r}. "
            "Check the network, the address, and that the server is running."
        )
    if isinstance(error, httpx2.TransportError | ValueError | LookupError):
        return RetryableError(f"The model's reply was broken: {error}.")
    return ModelError(f"The model call failed: {error}")


def is_passing(status: int) -> bool:
    """Tell whether the HTTP status stands for a failure that may be over soon."""
    return status >= 500 or status in (408, 409)


def retry_after(headers: httpx2.Headers) -> float:
    """The header holds a number of seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0
