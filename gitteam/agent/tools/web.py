"""The WebSearch and WebFetch tools, which the API runs on its own servers."""

from typing import Any

from gitteam.agent.tools.permissions import Permissions, patterns_for

MOST_USES_PER_CALL = 10
_SERVER_TOOLS: dict[str, dict[str, Any]] = {
    "WebSearch": {"type": "web_search_20250305", "name": "web_search"},
    "WebFetch": {"type": "web_fetch_20250910", "name": "web_fetch", "max_content_tokens": 25_000},
}


def web_definitions(permissions: Permissions) -> list[dict[str, Any]]:
    """Define the web tools that the role, and each role that it works for, lists by name."""
    if not all(role.tools for role in permissions.roles):
        return []
    return [
        {**definition, "max_uses": MOST_USES_PER_CALL, **domains}
        for tool, definition in _SERVER_TOOLS.items()
        if permissions.grants(tool) and (domains := _domains(permissions, tool)) is not None
    ]


def _domains(permissions: Permissions, tool: str) -> dict[str, list[str]] | None:
    """Return the limits that `WebFetch(domain:example.com)` sets, or None if no domain is left."""

    def named(entries: tuple[str, ...] | None) -> set[str]:
        return {pattern.removeprefix("domain:") for pattern in patterns_for(entries or (), tool)}

    blocked = {domain for role in permissions.roles for domain in named(role.disallowed_tools)}
    limits = [named(role.tools) for role in permissions.roles if "*" not in named(role.tools)]
    if not limits:
        return {"blocked_domains": sorted(blocked)} if blocked else {}
    allowed = set.intersection(*limits) - blocked
    return {"allowed_domains": sorted(allowed)} if allowed else None
