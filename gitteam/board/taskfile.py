"""A task as Markdown with front matter.

gitteam writes each value as JSON, which is YAML too and reads ten times as fast. The YAML parser
is loaded only for a file that a person wrote.
"""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import MISSING, asdict, fields, is_dataclass
from functools import cache
from typing import Any, Literal, get_args, get_origin

from gitteam.board.task import Task
from gitteam.errors import GitteamError
from gitteam.storage import check_version
from gitteam.text import did_you_mean, one_line

VERSION = 1
FOLDER = "tasks"
MAX_TITLE = 1000
MAX_TEXT = 256_000
MAX_FILE_BYTES = 4_000_000
_DEEPEST = 10

_ID = re.compile(r"(?!.*(\.\.|\.$|\.lock$))[a-z0-9][\w.-]{0,63}", re.ASCII | re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\s*---[^\S\n]*(\n.*?)\n---[^\S\n]*(?:\n|\Z)", re.DOTALL)
_KEY = re.compile(r"\n(\w+): ")
_RAW_IN_JSON_ONLY = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_STORED = {f.name: f.default for f in fields(Task) if f.name not in ("body", "approved")}
_WORDS = {"true": True, "yes": True, "false": False, "no": False}


def is_id(text: str) -> bool:
    """An id also names a file and a branch."""
    return _ID.fullmatch(text) is not None


def path_of(task_id: str) -> str:
    """Two levels of sixteen folders keep the trees that a write replaces small."""
    name = task_id.lower()
    shard = zlib.crc32(name.encode())
    return f"{FOLDER}/{shard >> 4 & 15:x}/{shard & 15:x}/{name}.md"


def dump(task: Task) -> bytes:
    lines = ["---", f"version: {VERSION}"]
    for name, default in _STORED.items():
        if (value := getattr(task, name)) != default or name == "status":
            lines.append(f"{name}: {json.dumps(value, ensure_ascii=False, default=asdict)}")
    front = _RAW_IN_JSON_ONLY.sub(lambda match: f"\\u{ord(match[0]):04x}", "\n".join(lines))
    return f"{front}\n---\n{task.body}\n".encode(errors="replace")


def load(data: bytes) -> Task:
    """Raises GitteamError with what is wrong; the caller knows which file it is."""
    task: Task = _record(Task, read_fields(data))
    validate(task)
    return task


def read_fields(data: bytes) -> dict[str, Any]:
    """The Task fields that a file sets, each with its proper type."""
    if len(data) > MAX_FILE_BYTES:
        raise GitteamError(f"It has {len(data):,} bytes; the limit is {MAX_FILE_BYTES:,}.")
    text = decode(data)
    if not (found := _FRONT_MATTER.match(text)):
        raise GitteamError("It does not start with front matter between two `---` lines.")
    values = _parse(found[1], first_line=text.count("\n", 0, found.start(1)) + 1)
    version = str(values.pop("version", VERSION))
    check_version(int(version) if version.isdecimal() else version, VERSION, "It")
    return {**_typed_fields(Task, values), "body": trimmed(text[found.end() :])}


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise GitteamError("It is not UTF-8 text.", "Save it as UTF-8.") from None


def trimmed(body: str) -> str:
    """Without blank lines around it, but with the indent of its first line."""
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


def _parse(front: str, first_line: int) -> dict[str, Any]:
    as_json = "{" + _KEY.sub(r',"\1":', front)[1:] + "}"
    try:
        values: dict[str, Any] = _JSON.decode(as_json)
    except (ValueError, RecursionError):
        return _parse_yaml(front, first_line)
    return values


def _parse_yaml(front: str, first_line: int) -> dict[str, Any]:
    import yaml

    front = front.replace("\xa0", " ")  # What a paste from a web page leaves.

    def plain(node: Any) -> Any:
        """Values stay text, so the id 007 does not become the number 7."""
        if isinstance(node, yaml.MappingNode):
            return _keyed([(str(key.value), plain(value)) for key, value in node.value])
        if isinstance(node, yaml.SequenceNode):
            return [plain(item) for item in node.value]
        return None if node is None or node.tag.endswith(":null") else node.value

    try:
        depth = 0
        for event in yaml.parse(front):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            # An alias repeats a node, so a few lines of them could fill the memory.
            if isinstance(event, yaml.AliasEvent):
                raise yaml.YAMLError("a value starts with `*`")
            if depth > _DEEPEST:
                raise yaml.YAMLError("it is nested too deeply")
        values = plain(yaml.compose(front, yaml.SafeLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {first_line + mark.line}" if mark else "The front matter"
        raise GitteamError(
            f"{where} is not valid YAML: {one_line(str(getattr(error, 'problem', error)))}.",
            "Put text that holds `: ` or starts with a symbol in double quotes.",
        ) from None
    if not isinstance(values, dict):
        raise GitteamError("Its front matter is not a list of `key: value` lines.")
    return values


def _keyed(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = {}
    for written, value in pairs:
        if (key := written.strip().lower().replace("-", "_")) in values:
            raise GitteamError(f"It has `{one_line(key)}` twice.", "Remove one.")
        values[key] = value
    return values


_JSON = json.JSONDecoder(parse_float=str, object_pairs_hook=_keyed)


def _record(kind: Any, values: dict[str, Any]) -> Any:
    try:
        return kind(**values)
    except TypeError:
        absent = next(f for f in fields(kind) if f.default is MISSING and f.name not in values)
        raise GitteamError(f"It has no `{absent.name}`.") from None


def _typed_fields(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    readers = _readers(kind)
    typed = {}
    for key, value in values.items():
        if key not in readers:
            raise GitteamError(f"`{one_line(key)}` is no known key.", did_you_mean(key, readers))
        try:
            typed[key] = readers[key](value)
        except ValueError as error:
            shown = one_line(str(value), 40) if isinstance(value, str | int) else "that"
            raise GitteamError(f"`{key}` cannot be `{shown}`.", f"It takes {error}.") from None
    return typed


@cache
def _readers(kind: Any) -> dict[str, Callable[[Any], Any]]:
    return {field.name: _reader(field.type) for field in fields(kind)}


def _reader(kind: Any) -> Callable[[Any], Any]:
    """What turns a JSON or YAML value into a `kind`. pydantic is too slow to import here."""
    options = get_args(kind)
    if type(None) in options:
        present = _reader(options[0])
        return lambda value: None if value in (None, "") else present(value)
    if get_origin(kind) is Literal:
        return lambda value: _choice(value, options)
    if get_origin(kind) is tuple:
        return _texts
    if kind is bool:
        return lambda value: _WORDS[_choice(value, _WORDS)]
    if is_dataclass(kind):
        return lambda value: _record(kind, _typed_fields(kind, _mapping(value)))
    return _text if kind is str else lambda value: _number(kind, value)


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("text; put text that holds `: ` or brackets in double quotes")
    return "" if value is None else str(value)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(filter(None, map(_text, value if isinstance(value, list) else [value])))


def _choice(value: Any, options: Iterable[str]) -> str:
    word = _text(value).strip().lower().replace("-", "_").replace(" ", "_")
    if word not in options:
        raise ValueError("one of: " + ", ".join(options))
    return word


def _number(kind: Any, value: Any) -> Any:
    if not re.fullmatch(r"\d+(\.\d+)?" if kind is float else r"\d+", _text(value)):
        raise ValueError("a number")
    return kind(value)


def _mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("`key: value` pairs")
    return value
