"""Finds regular expressions whose time grows faster than their input.

`python -m benchmarks.fuzz.patterns` lists them. Each pattern of the package is tried, at two sizes,
on repeats of the pieces that it is made of.
"""

import ast
import importlib
import itertools
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import gitteam

_PACKAGE = Path(gitteam.__file__).parent
_ANCHORED = ("match", "fullmatch")
_SEARCHING = ("search", "findall", "finditer", "sub", "subn", "split")
_FEW_REPEATS, _MANY_REPEATS = 600, 2400
_USUAL_SECONDS_PER_CHARACTER = 1.5e-7
_MOST_GROWTH = 9  # Linear time grows 4 times, and quadratic time 16 times.
_CHARACTERS = "a0A \n.-_/x"
_SHORT_INPUT = {
    "gitteam/git/driver_commands.py": "a command in the user's git config",
    "gitteam/workspace/drivers/sandbox.py": "a key of the user's git config",
    "gitteam/sandbox/docker/image/build.py:_PROGRAM": "the commands in the config",
    "gitteam/sandbox/docker/image/context.py:_SCRIPT": "the commands in the config",
    "gitteam/secrets/values.py:_UNPRONOUNCEABLE": "at most 100 letters",
}
"""The modules and the patterns that are not tried, with the only thing that they read."""


@dataclass(frozen=True)
class Use:
    place: str
    pattern: re.Pattern[Any]
    method: str


def uses() -> Iterator[Use]:
    """Yield each pattern that is a constant, with the way in which its module applies it."""
    for file in sorted(_PACKAGE.rglob("*.py")):
        source = file.read_text()
        name = file.relative_to(_PACKAGE.parent).with_suffix("").as_posix()
        if "import re\n" not in source or f"{name}.py" in _SHORT_INPUT:
            continue
        names = vars(importlib.import_module(name.replace("/", ".")))
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(func=ast.Attribute(ast.Name("re"), method)) if method != "escape":
                    if not (pattern := _pattern_of(node, names)):
                        continue
                    constant = next((key for key in names if names[key] == pattern), "")
                    if f"{name}.py:{constant}" not in _SHORT_INPUT:
                        method = method if method != "compile" else _method(constant, source)
                        yield Use(f"{name}.py:{node.lineno}", pattern, method)


def slow_input(use: Use) -> str | None:
    """Describe a text on which the pattern takes more than linear time, if one is found."""
    for start, repeated in _candidates(use.pattern):
        short, long = (f"{start}{repeated * count}\0!" for count in (_FEW_REPEATS, _MANY_REPEATS))
        if _seconds(use, short) < len(short) * _USUAL_SECONDS_PER_CHARACTER:
            continue
        # A busy machine may slow down one measurement, but hardly three.
        if all(_seconds(use, long) > _seconds(use, short) * _MOST_GROWTH for _ in range(3)):
            return f"{start!r} + {repeated!r} * n"
    return None


def _pattern_of(call: ast.Call, names: dict[str, Any]) -> re.Pattern[Any] | None:
    """Return None if the pattern depends on a local variable."""
    flags = [each.value for each in call.keywords if each.arg == "flags"]
    flags += [each for each in call.args[1:] if re.match(r"re\.[A-Z]", ast.unparse(each))]
    try:
        return re.compile(*(eval(ast.unparse(each), names) for each in (call.args[0], *flags)))
    except NameError:
        return None


def _method(constant: str, source: str) -> str:
    """A pattern counts as searched for, unless its module only ever matches it at the start."""
    calls = rf"\.({'|'.join((*_ANCHORED, *_SEARCHING))})\b"
    used = set(re.findall(rf"\b{constant}{calls}", source))
    # A pattern that is passed to a function is applied under the name of its parameter.
    used = used or set(re.findall(rf"\b(?!re\.)[a-z]+{calls}", source))
    return "fullmatch" if used and used.issubset(_ANCHORED) else "search"


def _candidates(pattern: re.Pattern[Any]) -> set[tuple[str, str]]:
    """Pair each start of a text that matches with each stretch or character that may follow."""
    found = set(itertools.product([""], _CHARACTERS))
    for choice in range(6):
        pieces = list(_example(_parser.parse(pattern.pattern, pattern.flags), choice))
        for end in range(len(pieces) + 1):
            start = "".join(pieces[:end])
            found.update((start, each) for each in _CHARACTERS)
            found.update(("", start + each) for each in ("", " ", "\n"))
            for begin in range(max(end - 3, 0), end):
                found.add(("".join(pieces[:begin]), "".join(pieces[begin:end])))
    return {(start, repeated) for start, repeated in found if repeated}


def _example(items: Any, choice: int) -> Iterator[str]:
    """Yield the pieces of a text that matches. `choice` picks among alternatives."""
    for is_literal, group in itertools.groupby(items, lambda item: item[0] is _parser.LITERAL):
        if is_literal:
            yield "".join(chr(code) for _, code in group)
            continue
        for kind, value in group:
            if kind is _parser.BRANCH:
                yield from _example(value[1][choice % len(value[1])], choice)
            elif kind is _parser.SUBPATTERN or kind.name.endswith("_REPEAT"):
                yield from _example(value[-1], choice)
            elif kind is _parser.ATOMIC_GROUP:
                yield from _example(value, choice)
            elif kind is _parser.IN and value[0][0] is not _parser.NEGATE:
                yield _member(*value[choice % len(value)])
            elif kind in (_parser.IN, _parser.ANY, _parser.NOT_LITERAL):
                yield "a"


def _member(kind: Any, value: Any) -> str:
    if kind is _parser.CATEGORY:
        return {"CATEGORY_SPACE": " ", "CATEGORY_DIGIT": "0"}.get(value.name, "a")
    return chr(value if kind is _parser.LITERAL else value[0])


def _seconds(use: Use, text: str) -> float:
    subject = text.encode() if isinstance(use.pattern.pattern, bytes) else text
    apply = getattr(use.pattern, use.method if use.method in _ANCHORED else "findall")
    began = time.thread_time()
    apply(subject)
    return time.thread_time() - began


def main() -> None:
    every = list(uses())
    slow = [(use, text) for use in every if (text := slow_input(use))]
    for use, text in slow:
        print(f"{use.place}: {use.method} {use.pattern.pattern!r:.150} is slow on {text}")
    print(f"{len(slow)} of {len(every)} patterns take more than linear time.")
    sys.exit(bool(slow))


if __name__ == "__main__":
    main()
