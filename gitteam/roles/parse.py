"""From the text of a role file to a Role."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gitteam.errors import GitteamError
from gitteam.roles.front_matter import split_front_matter
from gitteam.roles.role import Role
from gitteam.roles.tool_names import TOOLS, is_needless, our_name, plain
from gitteam.text import did_you_mean, one_line

_EVERY_TOOL = ("*", "all", "all tools")
_LIST_ITEM = re.compile(r"(?:[^,\n({]|\([^)]*\)?|\{[^}]*\}?)+")
_WORD = re.compile(r"[^\s(]+(?:\([^)]*\))?")
_LONGEST_NAME = 56


@dataclass
class ParsedRole:
    role: Role
    problems: list[str] = field(default_factory=list)


def parse_role(text: str, source: str) -> ParsedRole:
    """A field that cannot be used is reported and left out; the role still loads."""
    written, prompt = split_front_matter(text, _KEYS)
    if written is None:
        raise GitteamError(
            "It has no front matter.",
            "Start it with `name:` and `description:` between two `---` lines.",
        )
    written = {plain(key): value for key, value in written.items()}
    values: dict[str, Any] = {}
    problems = []
    for key, (attribute, convert) in _KEYS.items():
        try:
            if plain(key) in written:
                values[attribute] = convert(written[plain(key)])
        except ValueError as error:
            if key in _LIMITS:
                raise GitteamError(f"`{key}` {error}.", "Correct or remove it.") from None
            problems.append(f"`{key}` {error}, so it is ignored.")
    for required in ("name", "description"):
        if not values.get(required):
            raise GitteamError(f"It has no `{required}`.", "Add one to its front matter.")
    if (spelt := _text(written["name"])) != values["name"] and "/" not in spelt:
        values["written_name"] = spelt
    if any(entry.lower() in _EVERY_TOOL for entry in values.get("tools", ())):
        del values["tools"]
    for attribute in ("tools", "disallowed_tools"):
        if attribute in values:
            values[attribute] = _known_tools(values[attribute], problems)
    return ParsedRole(Role(prompt=prompt, source=source, **values), problems)


def role_name(written: str) -> str:
    """A name that also fits a mailbox folder: `API Tester` becomes `API-Tester`."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", written))
    return "-".join(re.findall(r"\w+", letters))[:_LONGEST_NAME]


def _known_tools(entries: tuple[str, ...], problems: list[str]) -> tuple[str, ...]:
    words = [word for entry in entries for word in _tool_words(entry)]
    unknown = [word for word in words if not our_name(word) and not is_needless(word)]
    if unknown:
        names = ", ".join(f"`{one_line(word, 40)}`" for word in unknown)
        nearest = did_you_mean(unknown[0], TOOLS) if len(unknown) == 1 else ""
        problems.append(f"gitteam has no tool called {names}. {nearest}".strip())
    return tuple(dict.fromkeys(filter(None, map(our_name, words))))


def _tool_words(entry: str) -> list[str]:
    """`Send Message` is one tool, and `Read Grep` is two."""
    words = _WORD.findall(entry)
    is_list = not our_name(entry) and all(our_name(word) or is_needless(word) for word in words)
    return words if is_list else [entry]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("should be text")
    return value.strip()


def _description(value: Any) -> str:
    # Claude Code's own generator writes line breaks as `\n` inside unquoted text.
    return _text(value).replace("\\n", "\n")


def _model(value: Any) -> str | None:
    return None if _text(value).lower() == "inherit" else _text(value)


def _texts(value: Any) -> tuple[str, ...]:
    """A list, or one text with commas between its items."""
    if isinstance(value, str):
        value = [item.strip(" \t'\"").removeprefix("- ") for item in _items(value)]
    if not isinstance(value, list):
        raise ValueError("should be a list")
    return tuple(filter(None, map(_text, value)))


def _items(text: str) -> list[str]:
    return _LIST_ITEM.findall(text[1:-1] if text[0] + text[-1] == "[]" else text)


def _one_of(*choices: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        for choice in choices:
            if choice.lower() == _text(value).lower():
                return choice
        raise ValueError(f"is `{one_line(value, 40)}`, not one of {', '.join(choices)}")

    return convert


def _flag(value: Any) -> bool:
    return _one_of("true", "false", "yes", "no")(value) in ("true", "yes")


def _count(value: Any) -> int:
    if not _text(value).isdecimal() or int(value) < 1:
        raise ValueError("should be a whole number above 0")
    return int(value)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("should be a YAML mapping")
    return value


def _servers(value: Any) -> dict[str, dict[str, Any]]:
    """A server that is only named, to be found in `.mcp.json`, has no settings."""
    entries = _texts(value) if isinstance(value, str) else value
    servers = {}
    for entry in [entries] if isinstance(entries, dict) else entries:
        named = {entry: {}} if isinstance(entry, str) else _mapping(entry)
        servers.update({name: _mapping(settings or {}) for name, settings in named.items()})
    return servers


_PERMISSION_MODES = ("default", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan")
_KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "name": ("name", lambda value: role_name(_text(value))),
    "description": ("description", _description),
    "mode": ("mode", _one_of("lead", "teammate", "local")),
    "tools": ("tools", _texts),
    "disallowedTools": ("disallowed_tools", _texts),
    "model": ("model", _model),
    "effort": ("effort", _one_of("low", "medium", "high", "xhigh", "max")),
    "permissionMode": ("permission_mode", _one_of(*_PERMISSION_MODES)),
    "maxTurns": ("max_turns", _count),
    "scope": ("scope", _texts),
    "skills": ("skills", _texts),
    "mcpServers": ("mcp_servers", _servers),
    "hooks": ("hooks", _mapping),
    "memory": ("memory", _one_of("user", "project", "local")),
    "background": ("background", _flag),
    "isolation": ("isolation", _one_of("worktree")),
    "color": ("color", _text),
    "initialPrompt": ("initial_prompt", _text),
    "agent": ("agent", _text),
    "command": ("command", _text),
    "signIn": ("sign_in", _texts),
}
# Ignoring one of these would give the role more than its author meant it to have.
_LIMITS = ("tools", "disallowedTools", "scope")
