"""Reads the names and values in a settings file of any common format."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from gitteam.toml import parse_toml

Setting = tuple[str, str]
"""A name and its value."""

_ASSIGNMENT = re.compile(
    r"""
    (?<![\w.-]) (?P<name>[\w.-]++) ["']?+ \]?+ [ \t]*+ (?:=>|:=|=|:(?!//)) [ \t]*+
    (?:
        (?: "(?P<double>(?:[^"\\]|\\.)*+)" | '(?P<single>[^']*+)' | `(?P<back>[^`]*+)` )
        (?![^\s,;\#)}\]/>])
      | (?![{\[][\s"'{\[]) (?P<bare>[^\n]*+)
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_XML_ELEMENT = re.compile(r"<([\w.-]++)>([^<]++)</")
# .netrc and redis.conf put only a space between a name and its value.
_SPACED = re.compile(r"""(?<!\S)(password|requirepass)\s++(?:"([^"\n]++)"|([^\s=:]\S*+))""")
_COMMENT = re.compile(r"[ \t][#;]")
_ESCAPE = re.compile(r"\\(.)")
_LONGEST_SHELL_WORD = 1000
_LONGEST_YAML = 100_000  # The parser needs about a second for this much.
_SOURCE_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".go", ".rs", ".java", ".exs")


def read_settings(path: PurePath, text: str) -> list[Setting]:
    """List every setting, both as it is written and as a program would read it."""
    if path.name.endswith("pgpass"):
        return [("password", line.split(":", 4)[-1]) for line in text.split("\n")]
    settings = list(assignments(text, quoted_only=path.suffix in _SOURCE_CODE))
    settings += _XML_ELEMENT.findall(text)
    if path.name.endswith(("netrc", ".conf")):
        settings += [(name, quoted or bare) for name, quoted, bare in _SPACED.findall(text)]
    return [*settings, *_leaves(_parse(path, text))]


def assignments(text: str, *, quoted_only: bool = False) -> Iterator[Setting]:
    """Find each `name = value` and `name: value`. This works on a file that no parser accepts."""
    for found in _ASSIGNMENT.finditer(text):
        name, bare = found["name"], found["bare"]
        if quoted := found["double"] or found["single"] or found["back"]:
            yield name, quoted
            yield name, _ESCAPE.sub(_unescaped, quoted)
        elif bare and not quoted_only:
            yield name, _COMMENT.split(bare, maxsplit=1)[0].strip()
            if len(bare) <= _LONGEST_SHELL_WORD and any(mark in bare for mark in "\\'\""):
                with suppress(ValueError):
                    yield name, " ".join(shlex.split(_COMMENT.split(bare, maxsplit=1)[0]))


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1])


def _parse(path: PurePath, text: str) -> Any:
    """Parse the formats that have lists and nesting. Return None for any other file."""
    import yaml  # Importing it here keeps `gitteam send` quick to start.

    with suppress(ValueError, OverflowError, RecursionError, yaml.YAMLError):
        if path.suffix == ".toml":
            return parse_toml(text)
        if path.suffix in (".yaml", ".yml") and len(text) <= _LONGEST_YAML:
            return list(yaml.load_all(text, yaml.BaseLoader))
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
    return None


def _leaves(document: Any) -> Iterator[Setting]:
    """Yield each string in a parsed file, under the name of the nearest key above it."""
    pending: list[tuple[str, Any]] = [("", document)]
    seen = set()  # YAML's aliases can repeat a node any number of times.
    while pending:
        name, node = pending.pop()
        if isinstance(node, str):
            # JSON can spell half of a surrogate pair, which no file can hold.
            yield name, node.encode(errors="replace").decode()
        elif isinstance(node, list | dict) and id(node) not in seen:
            seen.add(id(node))
            if isinstance(node, list):
                pending += [(name, item) for item in node]
            else:
                # Kubernetes and others write a variable as {name: NAME, value: VALUE}.
                label = node["name"] if isinstance(node.get("name"), str) else name
                pending += [(label if key == "value" else key, item) for key, item in node.items()]
