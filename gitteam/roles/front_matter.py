"""Parses the front matter of a Markdown file, even when it is not valid YAML."""

import re
from collections.abc import Collection
from typing import Any

import yaml

from gitteam.roles.tool_names import normalize

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"([A-Za-z][\w-]*)[ \t]*:")
_YAML_NULLS = ("", "null", "~")
_MAX_ALIASES = 20
_MAX_DEPTH = 20


def split_front_matter(
    text: str, known_keys: Collection[str] = ()
) -> tuple[dict[str, Any] | None, str]:
    """Return the non-empty fields (None if there is no front matter) and the body.

    Every scalar is a string, so `name: 404` and `description: no` stay as they were typed.
    """
    text = re.sub(r"\r\n?", "\n", text)
    match = _FRONT_MATTER.match(text)
    if not match:
        return None, text.strip()
    fields = _parse_yaml(match[1]) or _parse_by_field(match[1], known_keys)
    given = {key: value for key, value in fields.items() if value not in _YAML_NULLS}
    return given, text[match.end() :].strip()


def _parse_yaml(source: str) -> dict[str, Any] | None:
    try:
        fields = yaml.load(source, yaml.BaseLoader) if _has_plain_shape(source) else None
    except (yaml.YAMLError, ValueError, OverflowError):  # As for the escape \U99999999.
        return None
    return fields if isinstance(fields, dict) else None


def _has_plain_shape(source: str) -> bool:
    """Rule out deep nesting, and so many aliases that a few lines could fill the memory."""
    depth = aliases = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if depth > _MAX_DEPTH or aliases > _MAX_ALIASES:
            return False
    return True


def _parse_by_field(source: str, known_keys: Collection[str]) -> dict[str, Any]:
    """Parse each field separately. A field that is not valid YAML is kept as plain text."""
    known = set(map(normalize, known_keys))
    lines_by_key: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in source.split("\n"):
        key = _KEY.match(line)
        if key and (normalize(key[1]) in known or not _is_example_label(key[1])):
            lines = lines_by_key[key[1]] = []
        lines.append(line)
    fields = {}
    for name, lines in lines_by_key.items():
        text = "\n".join(lines)
        parsed = _parse_yaml(text) or {}
        fields[name] = parsed[name] if list(parsed) == [name] else text.split(":", 1)[1].strip()
    return fields


def _is_example_label(word: str) -> bool:
    """Recognise the labels of examples in a description: `Context:`, `user:`, `assistant:`."""
    return word[0].isupper() or word in ("user", "assistant")
