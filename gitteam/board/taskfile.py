"""Writes and reads a task as a Markdown file with YAML front matter.

gitteam writes each value as JSON, which is YAML too and reads ten times as fast. The YAML parser
is loaded only for a file that a person wrote.
"""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import MISSING, asdict, fields
from typing import Any, Literal

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.git.branch import MAX_FILE_BYTES
from gitteam.storage import check_version
from gitteam.text import did_you_mean, one_line

VERSION = 1
FOLDER = "tasks"
MAX_TITLE = 1000
MAX_TEXT = 256_000
_MAX_DEPTH = 10
_MAX_YAML_ITEMS = 20_000

_ID = re.compile(r"(?!.*(\.\.|\.$|\.lock$))[a-z0-9][\w.-]{0,63}", re.ASCII | re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*---[^\S\n]*(\n.*?)\n---[^\S\n]*(?:\n|\Z)", re.DOTALL)
_KEY = re.compile(r"\n(\w+): ")
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_DEFAULTS = {f.name: f.default for f in fields(Task) if f.name not in ("body", "approved")}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_JSON = json.JSONDecoder(parse_float=str, object_pairs_hook=lambda pairs: _normalize_keys(pairs))


def is_id(text: str) -> bool:
    """Check that `text` is a valid id, which must also work in a file name and a branch name."""
    return _ID.fullmatch(text) is not None


def path_of(task_id: str) -> str:
    """Spread the tasks over 16 x 16 folders, so that a write replaces only small git trees."""
    name = task_id.lower()
    shard = zlib.crc32(name.encode())
    return f"{FOLDER}/{shard >> 4 & 15:x}/{shard & 15:x}/{name}.md"


def dump(task: Task) -> bytes:
    lines = ["---", f"version: {VERSION}"]
    for name, default in _DEFAULTS.items():
        if (value := getattr(task, name)) != default or name == "status":
            lines.append(f"{name}: {json.dumps(value, ensure_ascii=False, default=asdict)}")
    front = _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", "\n".join(lines))
    return f"{front}\n---\n{task.body}\n".encode(errors="replace")


def load(data: bytes) -> Task:
    """Parse and validate a task file. An error does not name the file: the caller adds that."""
    task: Task = _construct(Task, read_fields(data))
    validate(task)
    return task


def read_fields(data: bytes) -> dict[str, Any]:
    """Return the Task fields that the file sets, each converted to its type."""
    if len(data) > MAX_FILE_BYTES:
        raise GitteamError(f"It is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    text = decode(data)
    if not (found := _FRONT_MATTER.match(text)):
        raise GitteamError("It does not start with front matter between two `---` lines.")
    as_json = "{" + _KEY.sub(r',"\1":', found[1])[1:] + "}"
    try:
        values = _JSON.decode(as_json)
    except (ValueError, RecursionError):
        values = _parse_yaml(found[1], first_line=text.count("\n", 0, found.start(1)) + 1)
    version = one_line(str(values.pop("version", VERSION)), 20)
    check_version(int(version) if version.isdecimal() else version, VERSION, "It")
    return {**_convert_fields(Task, values), "body": strip_blank_lines(text[found.end() :])}


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise GitteamError("It is not UTF-8 text.", "Save it as UTF-8.") from None


def strip_blank_lines(body: str) -> str:
    """Remove the blank lines around `body`, but keep the indent of its first line."""
    indent = len(body) - len(body.lstrip())
    return body[body.rfind("\n", 0, indent) + 1 :].rstrip()


def validate(task: Task) -> None:
    if not is_id(task.id):
        raise GitteamError(
            f"`{one_line(task.id)}` cannot be a task id.",
            "Use up to 64 letters, digits, `-`, `_` and `.`, starting with a letter or digit.",
        )
    if not task.title.strip():
        raise GitteamError("A task needs a title.", "Say in one line what is to be done.")
    if len(task.title) > MAX_TITLE:
        raise GitteamError(
            f"The title `{one_line(task.title, 40)}` has {len(task.title):,} characters; "
            f"the limit is {MAX_TITLE:,}.",
            "Move the detail into the body.",
        )
    if (size := len(task.body) + sum(map(len, task.acceptance))) > MAX_TEXT:
        raise GitteamError(
            f"The body and criteria of `{one_line(task.title, 40)}` have {size:,} characters; "
            f"the limit is {MAX_TEXT:,}.",
            "Commit the long text as a file and name it in the task.",
        )


def _parse_yaml(front: str, first_line: int) -> dict[str, Any]:
    import yaml

    front = front.replace("\xa0", " ")  # Text pasted from a web page has non-breaking spaces.

    def plain(node: Any) -> Any:
        """Convert a YAML node, keeping values as text so that the id 007 does not become 7."""
        if isinstance(node, yaml.MappingNode):
            return _normalize_keys([(str(key.value), plain(value)) for key, value in node.value])
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        return None if node is None or node.tag.endswith(":null") else node.value

    try:
        depth = 0
        for number, event in enumerate(yaml.parse(front)):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.AliasEvent):
                # An alias repeats a node, so a few lines of them could fill the memory.
                raise yaml.YAMLError("a value starts with `*`")
            if depth > _MAX_DEPTH:
                raise yaml.YAMLError("it is nested too deeply")
            if number > _MAX_YAML_ITEMS:
                raise GitteamError(f"Its front matter has more than {_MAX_YAML_ITEMS:,} items.")
        values = plain(yaml.compose(front, yaml.SafeLoader))
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # As for the escape \U99999999.
        mark = getattr(error, "problem_mark", None)
        where = f"Line {first_line + mark.line}" if mark else "The front matter"
        raise GitteamError(
            f"{where} is not valid YAML: {one_line(str(getattr(error, 'problem', error)))}.",
            "Put text that holds `: ` or starts with a symbol in double quotes.",
        ) from None
    if not isinstance(values, dict):
        raise GitteamError("Its front matter is not a list of `key: value` lines.")
    return values


def _normalize_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = {}
    for written, value in pairs:
        if (key := written.strip().lower().replace("-", "_")) in values:
            raise GitteamError(f"It has `{one_line(key)}` twice.", "Remove one.")
        values[key] = value
    return values


def _construct(kind: Any, values: dict[str, Any]) -> Any:
    try:
        return kind(**values)
    except TypeError:
        absent = next(f for f in fields(kind) if f.default is MISSING and f.name not in values)
        raise GitteamError(f"It has no `{absent.name}`.") from None


def _convert_fields(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    types, converted = kind.__annotations__, {}
    for key, value in values.items():
        if key not in types:
            raise GitteamError(f"`{one_line(key)}` is no known key.", did_you_mean(key, types))
        try:
            converted[key] = _convert(types[key], value)
        except ValueError as error:
            shown = one_line(str(value), 40) if isinstance(value, str | int) else "that"
            raise GitteamError(f"`{key}` cannot be `{shown}`.", f"It takes {error}.") from None
    return converted


# pydantic could do this, but importing it would slow down every board command.
def _convert(kind: Any, value: Any) -> Any:
    """Convert a JSON or YAML value to the type `kind`. A ValueError says what was expected."""
    if kind is str:
        return _text(value)
    if kind is bool:
        return _BOOLEANS[_choice(value, _BOOLEANS)]
    if kind is int or kind is float:
        if not re.fullmatch(r"\d+(\.\d+)?" if kind is float else r"\d+", _text(value)):
            raise ValueError("a number")
        return kind(value)
    origin, options = getattr(kind, "__origin__", None), getattr(kind, "__args__", [])
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(filter(None, map(_text, items)))
    if origin is Literal:
        return _choice(value, options)
    if type(None) in options:
        return None if value in (None, "") else _convert(options[0], value)
    if not isinstance(value, dict):  # Only Decision and Landing are left.
        raise ValueError("`key: value` pairs")
    return _construct(kind, _convert_fields(kind, value))


def _text(value: Any) -> str:
    if isinstance(value, (list, dict)):
        raise ValueError("text; put text that holds `: ` or brackets in double quotes")
    return "" if value is None else str(value)


def _choice(value: Any, options: Iterable[str]) -> str:
    word = _text(value).strip().lower().replace("-", "_").replace(" ", "_")
    if word not in options:
        raise ValueError("one of: " + ", ".join(options))
    return word
