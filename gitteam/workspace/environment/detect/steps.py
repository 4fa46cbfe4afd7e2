"""A step is one command that a project declares, with what it needs and what it does."""

import shlex
from dataclasses import dataclass
from typing import Literal

Kind = Literal["build", "lint", "test"]
"""Type checks count as lint."""

PUBLISHES = "it publishes or deploys"
REWRITES = "it rewrites files instead of checking them"
NOT_A_CHECK = "it is not a lint, type or test step"
MAY_FAIL = "the project's CI ignores its result"
UNREADABLE = "it depends on a value that only its own runner knows"
UNKNOWN_VALUE = "${{ unknown }}"
"""Stands in a command for a value that cannot be worked out from the files."""


@dataclass(frozen=True, kw_only=True)
class Needs:
    """The Python packages that a step needs in the project's environment."""

    packages: tuple[str, ...] = ()
    """Each is ready for pip's command line, such as `'mypy>=1'` or `-r lint.txt`."""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()

    def __add__(self, other: "Needs") -> "Needs":
        return Needs(
            packages=tuple(dict.fromkeys(self.packages + other.packages)),
            extras=tuple(dict.fromkeys(self.extras + other.extras)),
            groups=tuple(dict.fromkeys(self.groups + other.groups)),
        )

    def __sub__(self, other: "Needs") -> "Needs":
        return Needs(
            packages=tuple(each for each in self.packages if each not in other.packages),
            extras=tuple(each for each in self.extras if each not in other.extras),
            groups=tuple(each for each in self.groups if each not in other.groups),
        )


@dataclass(frozen=True, kw_only=True)
class Step:
    command: str
    source: str = ""
    """This is the file that declares it."""
    label: str = ""
    """This is the name that the file gives it."""
    folder: str = ""
    env: tuple[tuple[str, str], ...] = ()
    needs: Needs = Needs()
    install: str = ""
    """This command installs a tool that is kept apart from the project's environment."""
    refusal: str = ""
    """This says why the gate never runs it."""

    kind: Kind | None = None
    tools: frozenset[str] = frozenset()
    """These run in the end, such as `ruff format` under `make lint`."""
    tests_of: frozenset[str] = frozenset()
    """It runs the test suite of these languages. `*` stands for all."""
    after_build: bool = False
    """Its job builds the project first."""
    part_of: str = ""
    """It is run only if the script with this `line`, which holds it, fails as a whole."""
    search_path: tuple[str, ...] = ()
    """These folders, from the repository's root, go in front of `PATH`."""

    @property
    def line(self) -> str:
        """Return the shell command that runs it from the repository's root."""
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.env]
        line = " ".join([*variables, self.command])
        if not self.search_path:
            return in_folder(self.folder, line)
        folders = "".join(f'"$PWD"/{shlex.quote(each)}:' for each in self.search_path)
        return f'(PATH={folders}"$PATH" && {_with_cd(self.folder, line)})'


def in_folder(folder: str, command: str) -> str:
    return f"({_with_cd(folder, command)})" if folder and command else command


def _with_cd(folder: str, command: str) -> str:
    return f"cd {shlex.quote(f'./{folder}')} && {command}" if folder else command
