"""Reads stored JSON and checks its shape, so that a damaged record is never taken for a good one.

pydantic could check shapes too, but importing it would slow down every board command.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from gitteam.errors import Damaged
from gitteam.storage import MAX_RECORD_BYTES, check_version, lines_of

Record = dict[str, Any]
Shape = Mapping[str, Any]
"""Maps the name of each field to its type, as `isinstance` takes it."""
NUMBER = (int, float)

_T = TypeVar("_T")


def parse_record(data: bytes, version: int, source: object) -> Record | None:
    """Return None unless `data` is a JSON object with a version. Raise if that is too new."""
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if not has_shape(record, {"version": int}):
        return None
    check_version(record["version"], version, str(source))
    return dict(record)


def has_shape(record: object, shape: Shape) -> bool:
    if not isinstance(record, dict):
        return False
    return all(isinstance(record.get(name, MISSING), kind) for name, kind in shape.items())


def read_record(path: Path, version: int, shape: Shape) -> Record | None:
    """Return the record in a file, or None if there is no such file. Raise if it is damaged."""
    try:
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise Damaged(f"{path} is larger than the limit of {MAX_RECORD_BYTES:,} bytes.")
        record = parse_record(path.read_bytes(), version, path)
    except FileNotFoundError:
        return None
    if not has_shape(record, shape):
        raise Damaged(f"{path} is damaged.")
    return record


def read_lines(path: Path, version: int, offset: int = 0) -> tuple[list[Record | None], int]:
    """Return a record, or None, for each complete line after byte `offset`, and the next offset."""
    records, next_offset = [], offset
    for line, end in lines_of(path, offset):
        if line.endswith(b"\n"):
            next_offset = end
            if not line.isspace():
                records.append(parse_record(line, version, path))
    return records, next_offset


def from_record(kind: Callable[..., _T], record: Record | None) -> _T | None:
    """Make the dataclass `kind`, or return None if a field is missing or has the wrong type."""
    if record is None:
        return None
    shape = _shape_of(kind)
    values = {name: record[name] for name in shape if name in record}
    if not all(isinstance(value, shape[name]) for name, value in values.items()):
        return None
    try:
        return kind(**values)
    except TypeError:
        return None


@cache
def _shape_of(kind: Any) -> Shape:
    return {field.name: _runtime_type(field.type) for field in fields(kind)}


def _runtime_type(annotation: Any) -> Any:
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        return tuple(_runtime_type(option) for option in get_args(annotation))
    if origin is Literal:
        return str
    if annotation is float:
        return NUMBER
    return origin or annotation
