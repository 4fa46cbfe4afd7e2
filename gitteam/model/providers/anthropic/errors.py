"""Turns the SDK's exceptions into ModelErrors, which say whether a retry can help."""

import time
from contextlib import suppress
from datetime import datetime

import anthropic
import httpx2

from gitteam.model.errors import ContextFull, ModelError, RateLimited, RetryableError
from gitteam.model.providers.failures import (
    STATUS_FIXES,
    TOO_LONG,
    is_passing,
    retry_after,
    server_message,
    without_answer,
)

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
    **STATUS_FIXES,
    404: "Check `model`, `review_model` and `base_url`.",
}


def as_model_error(error: Exception) -> ModelError:
    if isinstance(error, anthropic.APIStatusError):
        return _from_status(error)
    if isinstance(error, anthropic.APIConnectionError):
        return without_answer(error, error.request.url.host)
    return without_answer(error, None)


def _from_status(error: anthropic.APIStatusError) -> ModelError:
    # An error inside a stream has status 200, so its type is checked as well.
    status, headers = error.status_code, error.response.headers
    kind = str(error.type).lower()
    message = server_message(str(error.api_message or error.message))
    text = f"The model's API answered {error.type or status}: {message}"
    if "spend_limit" in (error.error_code or ""):
        return ModelError(f"{text} Raise the spend limit of your account.")
    if status == 429 or kind in _RATE_LIMIT_TYPES:
        wait = retry_after(headers) if "retry-after" in headers else _seconds_to_reset(headers)
        return RateLimited(text, wait)
    if status == 413 or TOO_LONG.search(message):
        return ContextFull(text)
    retryable = is_passing(status) or kind in _RETRYABLE_TYPES
    if retryable and headers.get("x-should-retry") != "false":
        return RetryableError(text, retry_after(headers))
    return ModelError(f"{text} {_FIXES.get(status, '')}".strip())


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
