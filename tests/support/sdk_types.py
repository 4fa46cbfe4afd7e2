"""Checks a request's body against an SDK's own parameter types, refusing any unknown field."""

import types
import typing
from collections.abc import Iterable, Sequence
from functools import cache
from typing import get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

_hints = cache(lambda kind: get_type_hints(kind, include_extras=True))


def mismatch(value, kind, path="body"):
    """Say where `value` is not a `kind`, or return None."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return mismatch(value, parts[0], path)
    if origin in (typing.Union, types.UnionType):
        problems = []
        for choice in parts:
            if not (problem := mismatch(value, choice, path)):
                return None
            problems.append(problem)
        return max(problems, key=lambda text: (".type " not in text, text.count(".")))
    if is_typeddict(kind) and isinstance(value, dict):
        return _field_mismatch(value, _hints(kind), path)
    if origin in (list, Iterable, Sequence) and isinstance(value, list):
        found = (mismatch(item, parts[0], f"{path}[{n}]") for n, item in enumerate(value))
        return next(filter(None, found), None)
    if origin is typing.Literal:
        fits = value in parts
    else:
        plain = origin or kind
        fits = plain in (object, type(value))
    return None if fits else f"{path} cannot be {value!r:.60}"


def _field_mismatch(value, hints, path):
    for name in sorted(value, key=lambda name: name != "type"):
        if name not in hints:
            return f"{path}.{name} is an unknown parameter"
        if problem := mismatch(value[name], hints[name], f"{path}.{name}"):
            return problem
    required = {name for name, hint in hints.items() if get_origin(hint) is typing.Required}
    return f"{path} lacks {missing}" if (missing := required - set(value)) else None
