"""Front matter as people write it, which is often not strict YAML."""

import re
from collections.abc import Collection
from typing import Any

import yaml

from gitteam.roles.tool_names import plain

_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"([A-Za-z][\w-]*)[ \t]*:")
_SPEAKERS = ("user", "assistant")
_NOTHING = ("", "null", "~")


def split_front_matter(
    text: str, known_keys: Collection[str] = ()
) -> tuple[dict[str, Any] | None, str]:
    """The fields that have a value, or None without front matter, and the body.

    Every scalar is text, so `name: 404` and `description: no` stay as they were typed.
    """
    text = re.sub(r"\r\n?", "\n", text)
    fenced = _FENCED.match(text)
    if not fenced:
        return None, text.strip()
    fields = _strict(fenced[1]) or _lenient(fenced[1], known_keys)
    given = {key: value for key, value in fields.items() if value not in _NOTHING}
    return given, text[fenced.end() :].strip()


def _strict(source: str) -> dict[str, Any] | None:
    try:
        fields = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def _lenient(source: str, known_keys: Collection[str]) -> dict[str, Any]:
    """Each field by itself: as YAML if it is, else as the text that was typed."""
    passages: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in source.split("\n"):
        key = _KEY.match(line)
        if key and (plain(key[1]) in map(plain, known_keys) or not _is_prose(key[1])):
            lines = passages[key[1]] = []
        lines.append(line)
    fields = {}
    for name, lines in passages.items():
        passage = "\n".join(lines)
        parsed = _strict(passage) or {}
        fields[name] = parsed[name] if list(parsed) == [name] else passage.split(":", 1)[1].strip()
    return fields


def _is_prose(word: str) -> bool:
    """A description often runs on into examples: `Context:`, `user:`, `assistant:`."""
    return word[0].isupper() or word in _SPEAKERS
