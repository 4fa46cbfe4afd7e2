"""The WebSearch and WebFetch tools, which the API runs on its own servers."""

import re
from typing import Any

from gitteam.agent.tools.permissions import Permissions, patterns_for
from gitteam.guards.policy import Policy
from gitteam.model.vendors import VENDORS

MOST_USES_PER_CALL = 10
MISSING_ON: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("bedrock", *VENDORS), ("web_search", "web_fetch")),
    "vertex": ("web_fetch",),
}
_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*")
_SERVER_TOOLS: dict[str, dict[str, Any]] = {
    "WebSearch": {"type": "web_search_20250305", "name": "web_search"},
    "WebFetch": {"type": "web_fetch_20250910", "name": "web_fetch", "max_content_tokens": 25_000},
}


def web_definitions(permissions: Permissions, policy: Policy) -> list[dict[str, Any]]:
    """Define the web tools that the role, and each role that it works for, lists by name."""
    if not all(role.tools for role in permissions.roles):
        return []
    definitions = []
    for tool, definition in _SERVER_TOOLS.items():
        domains = _domains(permissions, policy, tool)
        if permissions.grants(tool) and domains is not None:
            definitions.append({**definition, "max_uses": MOST_USES_PER_CALL, **domains})
    return definitions


def _domains(permissions: Permissions, policy: Policy, tool: str) -> dict[str, list[str]] | None:
    """Return the limits that `WebFetch(domain:example.com)` sets, or None if the tool must go."""

    def named(entries: tuple[str, ...] | None) -> set[str]:
        return {pattern.removeprefix("domain:") for pattern in patterns_for(entries or (), tool)}

    # The API takes a domain to include its subdomains, and has no other wildcard.
    blocked = {rule.domain.removeprefix("*.") for rule in policy.rules_for(tool)}
    if not all(_DOMAIN.fullmatch(domain) for domain in blocked):
        return None
    blocked |= {domain for role in permissions.roles for domain in named(role.disallowed_tools)}
    limits = [named(role.tools) for role in permissions.roles if "*" not in named(role.tools)]
    if not limits:
        return {"blocked_domains": sorted(blocked)} if blocked else {}
    allowed = [
        domain
        for domain in sorted(set.intersection(*limits))
        if not any(_overlap(domain, other) for other in blocked)
    ]
    return {"allowed_domains": allowed} if allowed else None


def _overlap(domain: str, other: str) -> bool:
    return f".{domain}".endswith(f".{other}") or f".{other}".endswith(f".{domain}")
