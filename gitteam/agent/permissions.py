"""A role's tool list, its patterns and its write scope, enforced on each call."""

import posixpath
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from pathspec import GitIgnoreSpec

from gitteam.agent.tools.commands import command_matches, simple_commands, without_prelude
from gitteam.errors import GitteamError
from gitteam.roles.role import Role

_ENTRY = re.compile(r"([^(]*)(?:\((.*)\))?", re.DOTALL)
_NAMING_ARGUMENTS = {"Agent": "subagent_type", "Skill": "skill"}


@dataclass(frozen=True)
class Permissions:
    roles: tuple[Role, ...]
    """The caller's first. Each must agree, so a subagent gains nothing that its caller lacks."""

    def grants(self, tool: str) -> bool:
        """Whether some call of the tool is allowed."""
        return all(
            _allowed(role, tool) and "*" not in patterns_for(role.disallowed_tools, tool)
            for role in self.roles
        )

    def check(self, tool: str, arguments: dict[str, Any], root: str) -> None:
        for role in self.roles:
            allowed, denied = _allowed(role, tool), patterns_for(role.disallowed_tools, tool)
            if tool == "Bash":
                permitted = _permits_command(arguments["command"], allowed, denied)
            elif tool in _NAMING_ARGUMENTS:
                name = arguments.get(_NAMING_ARGUMENTS[tool]) or "general-purpose"
                permitted = _names(allowed, name) and not _names(denied, name)
            elif tool in ("Read", "Write", "Edit", "Grep", "Glob"):
                key = "path" if tool in ("Grep", "Glob") else "file_path"
                path = relative_path(arguments.get(key, "."), root)
                permitted = _covers(allowed, path) and not _covers(denied, path)
                if tool in ("Write", "Edit"):
                    _check_scope(role, path)
            else:
                permitted = True
            if not permitted:
                raise GitteamError(
                    f"The role `{role.name}` does not allow this call.",
                    _rules_in_words(tool, allowed, denied),
                )


def relative_path(path: str, root: str) -> str:
    return posixpath.relpath(posixpath.join(root, path), root)


def patterns_for(entries: tuple[str, ...], tool: str) -> list[str]:
    """What is in the brackets of each entry that names `tool`; `*` where there are none."""
    parsed = [match.groups() for entry in entries if (match := _ENTRY.fullmatch(entry))]
    return [
        pattern or "*"
        for name, pattern in parsed
        if fnmatchcase(tool, name) or (name.startswith("mcp__") and tool.startswith(f"{name}__"))
    ]


def _allowed(role: Role, tool: str) -> list[str]:
    own_server = any(tool.startswith(f"mcp__{server}__") for server in role.mcp_servers)
    if role.tools is None or (own_server and not any(t.startswith("mcp__") for t in role.tools)):
        return ["*"]
    return patterns_for(role.tools, tool)


def _permits_command(command: str, allowed: list[str], denied: list[str]) -> bool:
    parts, is_plain = simple_commands(command)
    if any(command_matches(without_prelude(part), rule) for part in parts for rule in denied):
        return False
    if "*" in allowed:
        return True
    return is_plain and all(any(command_matches(p, rule) for rule in allowed) for p in parts)


def _names(patterns: list[str], name: str) -> bool:
    return any(fnmatchcase(name, item.strip()) for text in patterns for item in text.split(","))


def _covers(patterns: list[str] | tuple[str, ...], path: str) -> bool:
    lines = (re.sub(r"^\./", "/", pattern) for pattern in patterns)
    return "*" in patterns or GitIgnoreSpec.from_lines(lines).match_file(path)


def _check_scope(role: Role, path: str) -> None:
    if role.scope and not _covers(role.scope, path):
        raise GitteamError(
            f"{path} is outside the write scope of the role `{role.name}`.",
            f"You may write: {', '.join(role.scope)}.",
        )


def _rules_in_words(tool: str, allowed: list[str], denied: list[str]) -> str:
    rules = [f"Not allowed: {', '.join(denied)}."] if denied else []
    if "*" not in allowed:
        plain = ", without redirection or substitution" if tool == "Bash" else ""
        rules.append(f"Allowed{plain}: {', '.join(allowed)}.")
    return " ".join(rules)
