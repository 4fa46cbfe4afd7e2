"""Why a model call failed, and whether another try can help."""

import re
from contextlib import suppress

import anthropic
import httpx2

from gitteam.text import one_line

_TOO_LONG = re.compile(r"prompt is too long|context[ _](window|length|size|limit)", re.I)
_PASSING_TYPES = ("overloaded_error", "api_error", "timeout_error", "rate_limit_error")
_FIXES = {
    401: "Check ANTHROPIC_API_KEY, or your provider's credentials.",
    402: "Check your account's billing.",
    403: "Check that your key may use this model.",
    404: "Check `model`, `review_model` and `base_url`.",
}


class ModelError(Exception):
    """Its text is for a person."""


class BudgetSpent(ModelError):
    pass


class ContextFull(ModelError):
    pass


class RetryableError(ModelError):
    """Trouble that may be over by the next try."""

    def __init__(self, text: str, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class RateLimited(RetryableError):
    pass


class Stalled(RetryableError):
    pass


def classify(error: Exception) -> ModelError:
    if isinstance(error, anthropic.APIStatusError):
        return _from_status(error)
    cause = error.__cause__ or error
    if isinstance(cause, httpx2.ReadTimeout | httpx2.WriteTimeout):
        return Stalled("The model sent nothing for too long. If it is slow, raise `model_timeout`.")
    if isinstance(error, anthropic.APIConnectionError):
        return RetryableError(
            f"The model at {error.request.url.host} cannot be reached: {cause!r}."
        )
    if isinstance(error, httpx2.TransportError | ValueError | LookupError):
        return RetryableError(f"The model's reply was broken: {error}.")
    return ModelError(f"The model call failed: {error}")


def _from_status(error: anthropic.APIStatusError) -> ModelError:
    """An error inside a stream has status 200, so the type decides as well."""
    status, said = error.status_code, one_line(str(error.api_message or error.message), 400)
    text = f"The model's API answered {error.type or status}: {said}"
    headers = error.response.headers
    if "spend_limit" in (error.error_code or ""):
        return ModelError(f"{text} Raise the spend limit of your account.")
    if status == 429 or error.type == "rate_limit_error":
        return RateLimited(text, _retry_after(headers))
    if status == 413 or _TOO_LONG.search(said):
        return ContextFull(text)
    passing = status >= 500 or status in (408, 409) or error.type in _PASSING_TYPES
    if passing and headers.get("x-should-retry") != "false":
        return RetryableError(text, _retry_after(headers))
    return ModelError(f"{text} {_FIXES.get(status, '')}".strip())


def _retry_after(headers: httpx2.Headers) -> float:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    return 0
