"""Reads the token counts of the Messages API."""

from typing import Any

from gitteam.model.prices import Usage


def token_counts(event: dict[str, Any]) -> dict[str, Any]:
    """Return the counts that are set. They are running totals, so a null must not replace one."""
    return {name: count for name, count in (event.get("usage") or {}).items() if count}


def usage_from(counts: dict[str, Any], model: str = "") -> Usage:
    written = _count(counts, "cache_creation_input_tokens")
    written_for_an_hour = _count(counts.get("cache_creation"), "ephemeral_1h_input_tokens")
    return Usage(
        input_tokens=_count(counts, "input_tokens"),
        output_tokens=_count(counts, "output_tokens"),
        cache_read_tokens=_count(counts, "cache_read_input_tokens"),
        cache_write_tokens=written,
        cache_write_1h_tokens=min(written, written_for_an_hour),
        web_searches=_count(counts.get("server_tool_use"), "web_search_requests"),
        model=model,
    )


def declined_attempts(iterations: list[dict[str, Any]], answering_model: str) -> tuple[Usage, ...]:
    """Return what the models that refused had used. A refusal before any output is free."""
    attempts = (usage_from(each, each.get("model") or "") for each in iterations)
    return tuple(
        each for each in attempts if each.output_tokens and each.model not in ("", answering_model)
    )


def _count(counts: dict[str, Any] | None, name: str) -> int:
    count = (counts or {}).get(name)
    return count if isinstance(count, int) and count > 0 else 0
