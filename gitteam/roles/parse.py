"""Parses the text of a role file into a Role."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

from gitteam.errors import GitteamError
from gitteam.roles.front_matter import split_front_matter
from gitteam.roles.role import Role
from gitteam.roles.tool_names import TOOLS, canonical_name, is_ignored, normalize
from gitteam.text import did_you_mean, one_line

_EVERY_TOOL = ("*", "all", "all tools")
_LIST_ITEM = re.compile(r"(?:[^,\n({]|\([^)]*\)?|\{[^}]*\}?)+")
_WORD = re.compile(r"[^\s(]+(?:\([^)]*\)?)?")
_MAX_NAME_LENGTH = 56


class BrokenRestriction(GitteamError):
    """A field that restricts a role is not valid, so no other role may stand in for it."""

    def __init__(self, role: str, problem: str) -> None:
        super().__init__(problem, "Correct or remove it.")
        self.role = role


class ParsedRole(NamedTuple):
    role: Role
    problems: list[str]


def parse_role(text: str, source: str) -> ParsedRole:
    """Parse a role file. An invalid field is reported and ignored, unless it restricts the role."""
    written, prompt = split_front_matter(text, _KEYS)
    if written is None:
        raise GitteamError(
            "It has no front matter.",
            "Start it with `name:` and `description:` between two `---` lines.",
        )
    written = {normalize(key): value for key, value in written.items()}
    values: dict[str, Any] = {}
    problems = []
    for key, (attribute, convert) in _KEYS.items():
        try:
            if normalize(key) in written:
                values[attribute] = convert(written[normalize(key)])
        except ValueError as error:
            if key in _RESTRICTIONS:
                raise BrokenRestriction(values.get("name", ""), f"`{key}` {error}.") from None
            problems.append(f"`{key}` {error}, so it is ignored.")
    for required in ("name", "description"):
        if not values.get(required):
            raise GitteamError(f"It has no `{required}`.", "Add one to its front matter.")
    written_name = _text(written["name"])
    if written_name != values["name"] and "/" not in written_name:
        values["written_name"] = written_name
    if any(entry.lower() in _EVERY_TOOL for entry in values.get("tools", ())):
        del values["tools"]
    for attribute in ("tools", "disallowed_tools"):
        if attribute in values:
            values[attribute] = _known_tools(values[attribute], problems)
    return ParsedRole(Role(prompt=prompt, source=source, **values), problems)


def role_name(written: str) -> str:
    """Make a name safe for a mailbox folder: `API Tester` becomes `API-Tester`."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", written))
    return "-".join(re.findall(r"\w+", letters))[:_MAX_NAME_LENGTH]


def tool_entries(written: Any) -> tuple[str, ...]:
    """Split a list of tools as a skill has it: in YAML, or with commas or spaces between them."""
    items = written if isinstance(written, list) else [written]
    return tuple(
        word for item in items for text in _text_list(str(item)) for word in _WORD.findall(text)
    )


def _known_tools(entries: tuple[str, ...], problems: list[str]) -> tuple[str, ...]:
    words = [word for entry in entries for word in _split_tools(entry)]
    unknown = [word for word in words if not canonical_name(word) and not is_ignored(word)]
    if unknown:
        names = ", ".join(f"`{one_line(word, 40)}`" for word in unknown)
        nearest = did_you_mean(unknown[0], TOOLS) if len(unknown) == 1 else ""
        problems.append(f"gitteam has no tool called {names}. {nearest}".strip())
    return tuple(dict.fromkeys(filter(None, map(canonical_name, words))))


def _split_tools(entry: str) -> list[str]:
    """Split an entry into tool names: `Read Grep` is two, but `Send Message` is one."""
    words = _WORD.findall(entry)
    all_known = all(canonical_name(word) or is_ignored(word) for word in words)
    return words if all_known and not canonical_name(entry) else [entry]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("should be text")
    return value.strip()


def _description(value: Any) -> str:
    # Claude Code's own generator writes line breaks as `\n` inside unquoted text.
    return _text(value).replace("\\n", "\n")


def _model(value: Any) -> str | None:
    return None if _text(value).lower() == "inherit" else _text(value)


def _text_list(value: Any) -> tuple[str, ...]:
    """Accept a list, or a string with commas between its items."""
    if isinstance(value, str):
        if value.startswith("[") and value.endswith("]"):
            value = value[1:-1]
        value = [item.strip(" \t'\"").removeprefix("- ") for item in _LIST_ITEM.findall(value)]
    if not isinstance(value, list):
        raise ValueError("should be a list")
    return tuple(filter(None, map(_text, value)))


def _one_of(*choices: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        for choice in choices:
            if choice.lower() == _text(value).lower():
                return choice
        raise ValueError(f"is `{one_line(value, 40)}`, not one of {', '.join(choices)}")

    return convert


def _boolean(value: Any) -> bool:
    return _one_of("true", "false", "yes", "no")(value) in ("true", "yes")


def _positive_int(value: Any) -> int:
    if not _text(value).isdecimal() or int(value) < 1:
        raise ValueError("should be a whole number above 0")
    return int(value)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("should be a YAML mapping")
    return value


def _servers(value: Any) -> dict[str, dict[str, Any]]:
    """Map server names to settings. A bare name gets none, because `.mcp.json` has them."""
    entries = _text_list(value) if isinstance(value, str) else value
    if isinstance(entries, dict):
        entries = [entries]
    servers = {}
    for entry in entries:
        named = {entry: {}} if isinstance(entry, str) else _mapping(entry)
        servers.update({name: _mapping(settings or {}) for name, settings in named.items()})
    return servers


_PERMISSION_MODES = ("default", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan")
_KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "name": ("name", lambda value: role_name(_text(value))),
    "description": ("description", _description),
    "mode": ("mode", _one_of("lead", "teammate", "local")),
    "tools": ("tools", _text_list),
    "disallowedTools": ("disallowed_tools", _text_list),
    "model": ("model", _model),
    "effort": ("effort", _one_of("low", "medium", "high", "xhigh", "max")),
    "permissionMode": ("permission_mode", _one_of(*_PERMISSION_MODES)),
    "maxTurns": ("max_turns", _positive_int),
    "scope": ("scope", _text_list),
    "skills": ("skills", _text_list),
    "mcpServers": ("mcp_servers", _servers),
    "hooks": ("hooks", _mapping),
    "memory": ("memory", _one_of("user", "project", "local")),
    "background": ("background", _boolean),
    "isolation": ("isolation", _one_of("worktree")),
    "color": ("color", _text),
    "initialPrompt": ("initial_prompt", _text),
    "agent": ("agent", _text),
    "command": ("command", _text),
    "signIn": ("sign_in", _text_list),
}
# Ignoring one of these would give the role more access than its author intended.
_RESTRICTIONS = ("tools", "disallowedTools", "scope", "hooks")
