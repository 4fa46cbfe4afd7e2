"""Turns the SDK's exceptions into ModelErrors, which say whether a retry can help."""

import re
import time
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

import anthropic
import httpx2

from gitteam.model.errors import ContextFull, ModelError, RateLimited, RetryableError, Stalled
from gitteam.text import one_line

_TOO_LONG = re.compile(r"(prompt|input) is too long|context[ _](window|length|size|limit)", re.I)
# Inside a stream, Bedrock gives its own code as the error's type.
_RATE_LIMIT_TYPES = ("rate_limit_error", "throttlingexception")
_RETRYABLE_TYPES = (
    *("overloaded_error", "api_error", "timeout_error"),
    *("serviceunavailableexception", "internalserverexception"),
    *("modelstreamerrorexception", "modeltimeoutexception"),
)
_LIMIT = "anthropic-ratelimit"
_FIXES = {
    401: "Check ANTHROPIC_API_KEY, or your provider's credentials.",
    402: "Check your account's billing.",
    403: "Check that your key may use this model.",
    404: "Check `model`, `review_model` and `base_url`.",
}


def as_model_error(error: Exception) -> ModelError:
    if isinstance(error, anthropic.APIStatusError):
        return _from_status(error)
    if isinstance(error, TimeoutError):
        return Stalled("The model's reply made no progress. If it is slow, raise `model_timeout`.")
    cause = error.__cause__ or error
    if isinstance(cause, httpx2.ReadTimeout | httpx2.WriteTimeout):
        return Stalled("The model sent nothing for too long. If it is slow, raise `model_timeout`.")
    if isinstance(error, anthropic.APIConnectionError):
        host = error.request.url.host
        return RetryableError(f"The model at {host} cannot be reached: {cause!r}.")
    if isinstance(error, httpx2.TransportError | ValueError | LookupError):
        return RetryableError(f"The model's reply was broken: {error}.")
    return ModelError(f"The model call failed: {error}")


def _from_status(error: anthropic.APIStatusError) -> ModelError:
    # An error inside a stream has status 200, so its type is checked as well.
    status, headers = error.status_code, error.response.headers
    kind = str(error.type).lower()
    message = one_line(str(error.api_message or error.message), 400)
    text = f"The model's API answered {error.type or status}: {message}"
    if "spend_limit" in (error.error_code or ""):
        return ModelError(f"{text} Raise the spend limit of your account.")
    if status == 429 or kind in _RATE_LIMIT_TYPES:
        wait = _retry_after(headers) if "retry-after" in headers else _seconds_to_reset(headers)
        return RateLimited(text, wait)
    if status == 413 or _TOO_LONG.search(message):
        return ContextFull(text)
    retryable = status >= 500 or status in (408, 409) or kind in _RETRYABLE_TYPES
    if retryable and headers.get("x-should-retry") != "false":
        return RetryableError(text, _retry_after(headers))
    return ModelError(f"{text} {_FIXES.get(status, '')}".strip())


def _retry_after(headers: httpx2.Headers) -> float:
    """The header holds a number of seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0


def _seconds_to_reset(headers: httpx2.Headers) -> float:
    """Return the time until every limit that is used up resets."""
    resets = [0.0]
    with suppress(KeyError, ValueError):
        if headers[f"{_LIMIT}-unified-status"] == "rejected":
            resets.append(float(headers[f"{_LIMIT}-unified-reset"]))
    for name in ("requests", "tokens", "input-tokens", "output-tokens"):
        with suppress(KeyError, ValueError):
            if headers[f"{_LIMIT}-{name}-remaining"] == "0":
                resets.append(datetime.fromisoformat(headers[f"{_LIMIT}-{name}-reset"]).timestamp())
    return max(resets) - time.time()
