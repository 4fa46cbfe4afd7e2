"""Reads tox's environments from tox.ini, setup.cfg, tox.toml or pyproject.toml."""

import posixpath
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from gitteam.workspace.environment.detect.folder import (
    Folder,
    Table,
    items,
    joined,
    parse_ini,
    strings,
    table,
)
from gitteam.workspace.environment.detect.requirements import names_in, needs_of_lines
from gitteam.workspace.environment.detect.shell import option_values, words_of
from gitteam.workspace.environment.detect.steps import UNKNOWN_VALUE, Needs, Step

_THIS_PYTHON = f"py{sys.version_info.major}{sys.version_info.minor}"
_PYTHON_FACTOR = re.compile(r"(py|pypy|cpython)[\d.]*t?|3\.\d+t?")
_BRACES = re.compile(r"(?<!\$)(?<!\$\{)\{([^{}]*)\}")
_CONDITION = re.compile(r"([\w.!-][\w.,!{} -]*|\{[\w.,!{} -]*):\s++(.*)")
_MAX_DEPTH = 10
_TEMPORARY = "$HOME/tmp"
_SUBSTITUTIONS = {
    "/": "/",
    ":": ":",
    "envpython": "python",
    "envbindir": ".venv/bin",
    "envsitepackagesdir": "<site>",
    **dict.fromkeys(("envtmpdir", "tempdir", "envlogdir", "toxworkdir", "workdir"), _TEMPORARY),
}


def steps(arguments: Sequence[str], folder: Folder) -> list[Step] | None:
    """List the commands that `tox ARGUMENTS` runs, for one version of Python."""
    settings = _Settings.read(folder)
    if not settings:
        return None
    if "--notest" in arguments:
        return []
    chosen = [name for value in option_values(arguments, "-e") for name in _expand(value)]
    chosen = ["py" if "$" in name else name for name in chosen] or settings.default_names()
    for_python = [name for name in chosen if _with_this_python(name)]
    names = [name for name in chosen if name not in for_python]
    # Of `py311-django4` and `py311-django5`, only one fits in the project's environment.
    names += sorted(for_python, key=lambda name: _THIS_PYTHON not in name.replace(".", ""))[:1]
    return [step for name in names for step in _Environment(settings, folder, name).steps()]


def calls(folder: Folder) -> list[str]:
    """List a call for each environment."""
    settings = _Settings.read(folder)
    if not settings:
        return []
    named = [name for name in settings.environments if name and not _with_this_python(name)]
    return ["tox", *(f"tox -e {shlex.quote(name)}" for name in named)]


def test_needs(folder: Folder) -> Needs:
    settings = _Settings.read(folder)
    return _Environment(settings, folder, "py").needs() if settings else Needs()


@dataclass(frozen=True)
class _Settings:
    file: str
    core: Table
    environments: dict[str, Table]
    """The one named "" is the base of the others."""
    sections: Table
    """One value may refer to another here."""

    @classmethod
    def read(cls, folder: Folder) -> "_Settings | None":
        in_pyproject = folder.pyproject("tool", "tox")
        ini_files = {
            "tox.ini": folder.ini("tox.ini"),
            "setup.cfg": folder.ini("setup.cfg"),
            "pyproject.toml": parse_ini(str(in_pyproject.get("legacy_tox_ini", ""))),
        }
        for file, sections in ini_files.items():
            environments = {
                name: values
                for section, values in sections.items()
                if section.startswith("testenv")
                for name in _expand(section.partition(":")[2]) or [""]
            }
            if environments:
                core = sections.get("tox") or sections.get("tox:tox", {})
                return cls(file, core, environments, sections)
        for file, core in {
            "pyproject.toml": in_pyproject,
            "tox.toml": folder.toml("tox.toml"),
        }.items():
            if core:
                environments = {name: table(core, "env", name) for name in table(core, "env")}
                return cls(file, core, {"": table(core, "env_run_base"), **environments}, {})
        return None

    def default_names(self) -> list[str]:
        listed = strings(_setting(self.core, "envlist"))
        return [name for each in listed for name in _expand(each)] or ["py"]


class _Environment:
    def __init__(self, settings: _Settings, folder: Folder, name: str) -> None:
        self._settings, self._folder, self._name = settings, folder, name
        self._factors = (_with_this_python(name) or name).split("-")

    def steps(self) -> list[Step]:
        directory = joined("", self._substitute("".join(self._lines("changedir")), "."))
        root = posixpath.relpath(".", directory or ".")
        env = tuple(self._variables(root))
        return [
            Step(
                command=command,
                source=self._settings.file,
                label=self._name,
                folder="" if "$" in directory else directory,
                env=env,
                needs=self.needs(),
            )
            for command in self._commands(root)
        ]

    def needs(self) -> Needs:
        deps = (self._substitute(line, ".") for line in self._lines("deps"))
        return needs_of_lines(deps, self._folder) + Needs(
            extras=names_in(self._lines("extras")), groups=names_in(self._lines("dependencygroups"))
        )

    def _commands(self, root: str) -> list[str]:
        value = self._value("commands")
        if isinstance(value, list):
            commands = [_with_defaults(items(each)) for each in _with_defaults(value)]
            lists = [[self._substitute(str(word), root) for word in each] for each in commands]
        else:
            lists = [words_of(self._substitute(line, root)) for line in self._lines("commands")]
        # tox ignores the result of a command that starts with a dash.
        return [" ".join(map(_quote, each)) for each in lists if each and each[0][:1] != "-"]

    def _variables(self, root: str) -> list[tuple[str, str]]:
        pairs = [(name, value) for name, value in table(self._value("setenv")).items()]
        pairs += [line.partition("=")[::2] for line in self._lines("setenv")]
        texts = [
            (n.strip(), self._substitute(v.strip(), root)) for n, v in pairs if isinstance(v, str)
        ]
        return [(name, value) for name, value in texts if name.isidentifier() and "$" not in value]

    def _value(self, key: str) -> object:
        environments = self._settings.environments
        own = environments.get(self._name, {})
        bases = (
            environments.get(name.removeprefix("testenv:"), {}) for name in strings(own.get("base"))
        )
        values = (_setting(each, key) for each in (own, *bases, environments.get("", {})))
        return next((value for value in values if value is not None), None)

    def _lines(self, key: str) -> list[str]:
        """List a setting's lines, without those that are meant for other environments."""
        text = "\n".join(strings(self._value(key)))
        for _ in range(_MAX_DEPTH):
            text = re.sub(r"\{\[([^\]\[]+)\]([\w-]+)\}", self._referenced, text)
        lines = []
        for line in re.sub(r"\\\n", " ", text).splitlines():
            if not (conditional := _CONDITION.fullmatch(line.strip())):
                lines.append(line.strip())
            elif any(map(self._matches, _expand(conditional[1]))):
                lines.append(conditional[2])
        return [line for line in lines if line]

    def _referenced(self, reference: re.Match[str]) -> str:
        return str(table(self._settings.sections, reference[1]).get(reference[2], ""))

    def _matches(self, condition: str) -> bool:
        factors = condition.replace(".", "").split("-")
        present = [each.replace(".", "") for each in self._factors]
        return all((each.lstrip("!") in present) != each.startswith("!") for each in factors)

    def _substitute(self, text: str, root: str) -> str:
        def value(braces: re.Match[str]) -> str:
            name, _, default = braces[1].partition(":")
            if name == "posargs":
                return default
            if name in ("env", "tty"):
                return default.partition(":")[2]
            known = {**_SUBSTITUTIONS, "toxinidir": root, "toxroot": root, "envname": self._name}
            return known.get(braces[1].replace("_", ""), UNKNOWN_VALUE)

        for _ in range(_MAX_DEPTH):
            text = _BRACES.sub(value, text.replace("[]", ""))
        # The project is installed from its source folder, where its package's name finds it.
        return text.replace("<site>/", "")


def _setting(values: Table, key: str) -> object:
    """tox takes both `set_env` and `setenv`."""
    return next((value for name, value in values.items() if name.replace("_", "") == key), None)


def _with_defaults(values: list[object]) -> list[object]:
    """Replace each of TOML's `{ replace = "posargs", default = [...] }` with its default."""
    replaced = []
    for value in values:
        if not isinstance(value, dict):
            replaced.append(value)
        elif value.get("replace") in ("posargs", "env"):
            replaced += _with_defaults(items(value.get("default")))
        else:
            replaced.append(UNKNOWN_VALUE)
    return replaced


def _with_this_python(name: str) -> str | None:
    """Turn `py39-django` into the same for the Python here. Return None if it names no Python."""
    factors = name.split("-")
    if not any(map(_PYTHON_FACTOR.fullmatch, factors)):
        return None
    return "-".join(_THIS_PYTHON if _PYTHON_FACTOR.fullmatch(each) else each for each in factors)


def _expand(text: str) -> list[str]:
    """Expand a list such as `lint, py{310,311}` or `py{310-313}`."""
    names = []
    for name in re.findall(r"(?:\$\{\{.{0,300}?\}\}|\{[^{}]*\}|[^,\s])+", text):
        braces = _BRACES.search(name)
        if not braces or name.count("{") > 4:
            names.append(name)
            continue
        options = [each.strip() for each in braces[1].split(",")]
        if numbers := re.fullmatch(r"(\d{1,3})-(\d{1,3})", braces[1]):
            options = [str(number) for number in range(int(numbers[1]), int(numbers[2]) + 1)][:20]
        for option in options:
            names += _expand(name[: braces.start()] + option + name[braces.end() :])
    return names


def _quote(word: str) -> str:
    """tox uses no shell, so only the variable that was put in here may be expanded."""
    plain = word.replace(_TEMPORARY, "tmp")
    return word if shlex.quote(plain) == plain else shlex.quote(word)
