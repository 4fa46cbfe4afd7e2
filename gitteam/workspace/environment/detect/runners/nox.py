"""Reads the sessions of a noxfile.py from its syntax tree. The file is never run."""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from gitteam.workspace.environment.detect.folder import Folder
from gitteam.workspace.environment.detect.steps import UNKNOWN_VALUE, Step

_FILE = "noxfile.py"
_SELECTING_OPTIONS = ("-s", "-e", "--session", "--sessions")
_Values = dict[str, list[str]]


def steps(arguments: Sequence[str], folder: Folder) -> list[Step] | None:
    """List the commands that `nox ARGUMENTS` runs."""
    module = _parse(folder)
    sessions = _sessions(module)
    if not sessions:
        return None
    values = _assignments(module.body, {})
    chosen = _chosen(arguments) or values.get("nox.options.sessions") or list(sessions)
    # `tests-3.12(django=5)` is the session `tests`.
    names = (re.sub(r"(-(\d|pypy|\$).*|\(.*)$", "", name) for name in chosen)
    return [
        Step(command=command, source=_FILE, label=name)
        for name in dict.fromkeys(names)
        if name in sessions
        for command in _commands(sessions[name], values)
    ]


def calls(folder: Folder) -> list[str]:
    """List a call for each session."""
    return [f"nox -s {shlex.quote(name)}" for name in _sessions(_parse(folder))]


def _parse(folder: Folder) -> ast.Module:
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(folder.text(_FILE))
    return ast.Module([], [])


def _chosen(arguments: Sequence[str]) -> list[str]:
    for number, word in enumerate(arguments):
        option, _, value = word.partition("=")
        if option in _SELECTING_OPTIONS:
            following = takewhile(lambda each: each[:1] != "-", arguments[number + 1 :])
            return [value] if value else list(following)
    return []


def _sessions(module: ast.Module) -> dict[str, ast.FunctionDef]:
    sessions = {}
    for function in (each for each in module.body if isinstance(each, ast.FunctionDef)):
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            if ast.unparse(call.func).endswith("session"):
                names = [_words(each.value, {}) for each in call.keywords if each.arg == "name"]
                sessions["".join(names[0]) if names else function.name] = function
    return sessions


def _commands(session: ast.FunctionDef, module_values: _Values) -> Iterator[str]:
    values = _assignments(list(ast.walk(session)), module_values)
    calls = [each for each in ast.walk(session) if isinstance(each, ast.Call)]
    for call in sorted(calls, key=lambda each: each.lineno):
        method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
        words = [word for argument in call.args for word in _words(argument, values)]
        if method == "install":
            yield shlex.join(["pip", "install", *words])
        elif method in ("chdir", "cd"):
            yield shlex.join(["cd", *words])
        elif method in ("run", "run_install", "run_always"):
            # An option whose value is worked out in Python is most often the name of a report.
            yield shlex.join(w for w in words if not (w.startswith("--") and UNKNOWN_VALUE in w))


def _assignments(nodes: Sequence[ast.AST], outer: _Values) -> _Values:
    """Work out variables. The last value counts, which is usually the one without `posargs`."""
    values = dict(outer)
    assignments = [each for each in nodes if isinstance(each, ast.Assign)]
    for assignment in sorted(assignments, key=lambda each: each.lineno):
        values[ast.unparse(assignment.targets[0])] = _words(assignment.value, values)
    return values


def _words(node: ast.expr, values: _Values) -> list[str]:
    """Work out the arguments that an expression gives when nox is called with no `posargs`."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.List(elts=parts) | ast.Tuple(elts=parts):
            return [word for part in parts for word in _words(part, values)]
        case ast.Starred(value=value) | ast.BoolOp(values=[*_, value]) | ast.IfExp(orelse=value):
            return _words(value, values)
        case ast.BinOp(left=left, op=ast.Add(), right=ast.List() | ast.Attribute() as right):
            return _words(left, values) + _words(right, values)
        case ast.JoinedStr(values=parts):
            return ["".join(word for part in parts for word in _words(part, values))]
        case ast.Name(id=name) if name in values:
            return values[name]
        case ast.Attribute(attr="posargs"):
            return []
        case ast.Call(func=ast.Attribute(attr="dependency_groups"), args=[_, *groups]):
            return [f"--group={word}" for group in groups for word in _words(group, values)]
    return [UNKNOWN_VALUE]
