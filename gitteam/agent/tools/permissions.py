"""Checks each tool call against the role's tool list, its patterns and its write scope."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from gitteam.agent.base import Assignment
from gitteam.errors import GitteamError
from gitteam.guards.rules import names_tool
from gitteam.guards.shell import command_matches, everything_run, parse_line, spellings
from gitteam.path_patterns import path_patterns
from gitteam.roles.role import Role
from gitteam.roles.tool_names import BACKGROUND_TOOLS, SHELL_TOOLS

_ENTRY = re.compile(r"([^(]*)(?:\((.*)\))?", re.DOTALL)


@dataclass(frozen=True)
class Permissions:
    roles: tuple[Role, ...]
    """The callers' roles, then the agent's own. All must agree, so delegating gains nothing."""

    @classmethod
    def of(cls, assignment: Assignment) -> "Permissions":
        return cls((*assignment.callers, assignment.role))

    def grants(self, tool: str) -> bool:
        """Return whether at least some calls of the tool are allowed."""
        return all(_allowed(role, tool) and "*" not in _denied(role, tool) for role in self.roles)

    def permits_name(self, tool: str, name: str) -> bool:
        """Return whether entries such as `Agent(explore, plan)` allow `name`."""
        return all(
            _matches_name(_allowed(role, tool), name)
            and not _matches_name(_denied(role, tool), name)
            for role in self.roles
        )

    def check(self, tool: str, arguments: dict[str, Any], root: str) -> None:
        for role in self.roles:
            if tool in SHELL_TOOLS:
                _check_command(role, tool, arguments["command"])
            elif tool in ("Read", "Write", "Edit"):
                _check_path(role, tool, relative_path(arguments["file_path"], root))
            elif tool in ("Grep", "Glob"):
                _check_path(role, tool, relative_path(arguments.get("path", "."), root))


def relative_path(path: str, root: str) -> str:
    return posixpath.relpath(posixpath.join(root, path), root)


def patterns_for(entries: tuple[str, ...], tool: str) -> list[str]:
    """Return the text in the brackets of each entry that names `tool`, or `*` if it has none."""
    parsed = [match.groups() for entry in entries if (match := _ENTRY.fullmatch(entry))]
    return [pattern or "*" for name, pattern in parsed if names_tool(name, tool)]


def _allowed(role: Role, tool: str) -> list[str]:
    own_server = any(tool.startswith(f"mcp__{server}__") for server in role.mcp_servers)
    if role.tools is None or (own_server and not any(t.startswith("mcp__") for t in role.tools)):
        return ["*"]
    return patterns_for(role.tools, "Agent" if tool in BACKGROUND_TOOLS else tool)


def _denied(role: Role, tool: str) -> list[str]:
    return patterns_for(role.disallowed_tools, tool)


def _matches_name(patterns: list[str], name: str) -> bool:
    items = (item.strip().lower() for text in patterns for item in text.split(","))
    return any(fnmatchcase(name.lower(), item) for item in items)


def _check_command(role: Role, tool: str, command: str) -> None:
    line = parse_line(command)
    run = [form for words in everything_run(command).commands for form in spellings(words)]
    for rule in _denied(role, tool):
        if any(command_matches(words, rule) for words in run):
            raise GitteamError(f"The role `{role.name}` may not run `{rule}`.")
    allowed = _allowed(role, tool)
    listed = all(any(command_matches(words, rule) for rule in allowed) for words in line.commands)
    if "*" not in allowed and not (line.is_plain and listed):
        raise GitteamError(
            f"The role `{role.name}` may not run this command.",
            f"Allowed, without redirection or substitution: {', '.join(allowed)}.",
        )


def _check_path(role: Role, tool: str, path: str) -> None:
    refusal = f"The role `{role.name}` may not use {tool} on {path}."
    if _matches_path(_denied(role, tool), path):
        raise GitteamError(refusal)
    scope = role.scope if tool in ("Write", "Edit") else ()
    for allowed in (_allowed(role, tool), scope):
        if allowed and not _matches_path(allowed, path):
            raise GitteamError(refusal, f"Allowed: {', '.join(allowed)}.")


def _matches_path(patterns: Sequence[str], path: str) -> bool:
    return "*" in patterns or path_patterns(patterns).match_file(path)
