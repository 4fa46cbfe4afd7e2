"""Turns the SDK's exceptions into ModelErrors, which say whether a retry can help."""

import re
from contextlib import suppress
from typing import Any

import httpx2
import openai

from gitteam.model.errors import ContextFull, ModelError, RateLimited, RetryableError
from gitteam.model.providers.failures import (
    STATUS_FIXES,
    TOO_LONG,
    is_passing,
    retry_after,
    server_message,
    without_answer,
)
from gitteam.model.vendors import Vendor

# Gemini words every limit as a quota. Only its details tell a day's from a minute's.
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|PerDay|limit: 0\b")
# No wait helps a request that alone is over a minute's tokens, or has another account's reasoning.
_NEEDS_NEW_CONTEXT = re.compile(r"Request too large|invalid_encrypted_content")
_BAD_KEY = re.compile(r"valid API key|API key not valid|API key expired", re.IGNORECASE)
_MEDIA = re.compile(r"image|vision|multimodal|\bfile\b|pdf|invalid message format", re.IGNORECASE)
_NO_TOOLS = re.compile(r"not support tool|support tool use|enable-auto-tool-choice|--jinja")
_WAIT = re.compile(r"(?:try again in|retry in|retryDelay\W+) ?([\d.hms]+)", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "rate_limit_error": 429}
_FAULT_OF_REQUEST = re.compile(r"invalid|policy|image|mismatch|content_filter")


class ErrorEvent(Exception):
    """The server sent an error inside a stream. The argument is the error's object."""


def as_model_error(vendor: Vendor, error: Exception) -> ModelError:
    if isinstance(error, openai.APIStatusError):
        return _from_answer(vendor, error.body, error.status_code, error.response.headers)
    if isinstance(error, openai.APIConnectionError):
        return without_answer(error, error.request.url.host)
    if isinstance(error, openai.APIError | ErrorEvent):
        body = error.body if isinstance(error, openai.APIError) else error.args[0]
        return _from_answer(vendor, body, _status_in_stream(_fields(body)), httpx2.Headers())
    return without_answer(error, None)


def _from_answer(vendor: Vendor, body: Any, status: int, headers: httpx2.Headers) -> ModelError:
    fields, whole = _fields(body), str(body)
    message = server_message(str(fields.get("message") or whole))
    text = f"The model's API answered {fields.get('code') or status}: {message}"
    if _NO_QUOTA.search(whole):
        return ModelError(f"{text} Waiting a while will not help. Check your plan and billing.")
    if _NEEDS_NEW_CONTEXT.search(whole):
        return ContextFull(text)
    if status == 429:
        return RateLimited(text, retry_after(headers) or _seconds_to_reset(whole, headers))
    if status == 413 or TOO_LONG.search(whole):
        return ContextFull(text)
    if is_passing(status) and headers.get("x-should-retry") != "false":
        return RetryableError(text, retry_after(headers))
    return ModelError(f"{text} {_fix(vendor, status, message)}".strip())


def _fields(body: Any) -> dict[str, Any]:
    match body:
        case [{"error": dict(fields)}, *_]:  # Gemini puts its error in a list.
            return fields
        case dict():
            return body
    return {}


def _status_in_stream(fields: dict[str, Any]) -> int:
    """Return the HTTP status that the error would have had before the stream began."""
    code = str(fields.get("code") or fields.get("type"))
    if code.isdecimal():
        return int(code)
    return _STATUS_OF_CODE.get(code) or (400 if _FAULT_OF_REQUEST.search(code) else 500)


def _fix(vendor: Vendor, status: int, message: str) -> str:
    if status == 401 or _BAD_KEY.search(message):
        return f"Check {vendor.key_variable}."
    if _NO_TOOLS.search(message):
        return "Choose a model that calls tools, and turn tool calls on in its server."
    if status not in STATUS_FIXES and _MEDIA.search(message):
        return "If the model reads no pictures or PDF files, choose another or leave them out."
    if status == 404:
        return f"Check the model's name, and {vendor.url_variable}, which usually ends in /v1."
    return STATUS_FIXES.get(status, "")


def _seconds_to_reset(body: str, headers: httpx2.Headers) -> float:
    """Return the longest wait that the message or a limit that is used up asks for."""
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    waits = _WAIT.findall(body)
    for name in ("requests", "tokens"):
        if headers.get(f"x-ratelimit-remaining-{name}") == "0":
            waits.append(headers.get(f"x-ratelimit-reset-{name}", ""))
    return max(map(_seconds, waits), default=0)


def _seconds(duration: str) -> float:
    """Read a duration such as `6m0.5s` or `20ms`."""
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[smh])", duration)
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
