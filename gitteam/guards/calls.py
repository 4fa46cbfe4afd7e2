"""Describes a tool call by what rules look at: its commands, and the files that it touches."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitteam.guards.shell import ShellLine, Words, everything_run, program_name
from gitteam.roles.tool_names import SHELL_TOOLS
from gitteam.workspace.base import Files, PathRefused

WRITING_TOOLS = ("Write", "Edit")
READING_TOOLS = ("Read", "Grep", "Glob", "Diff", "Log", "Blame", "Show")
# The first argument of these is a pattern or a program, unless an option gives that.
_FILTERS = ("awk", "egrep", "fgrep", "grep", "jq", "rg", "sed")
_READERS = (
    *_FILTERS,
    *(".", "base64", "cat", "cmp", "comm", "cp", "cut", "dd", "diff", "head", "hexdump", "less"),
    *("ln", "more", "mv", "nl", "od", "paste", "sort", "source", "strings", "tac", "tail", "tar"),
    *("uniq", "wc", "xxd", "zip"),
)
_WRITERS = ("chmod", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate", "unlink")
_GIT_READERS = ("blame", "cat-file", "diff", "grep", "log", "show")
_MOST_FILES = 1000


@dataclass(frozen=True)
class Call:
    """Its paths are absolute, as they would be in the user's checkout."""

    tool: str
    arguments: Mapping[str, Any]
    commands: tuple[Words, ...] = ()
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()


async def describe_call(
    tool: str, arguments: Mapping[str, Any], files: Files, checkout: Path
) -> Call:
    """Describe a call. A link counts both by its own path and by that of its target."""
    is_shell = tool in SHELL_TOOLS
    line = everything_run(str(arguments.get("command", ""))) if is_shell else ShellLine()
    read, written = named_files(tool, arguments, line)

    async def on_host(names: list[str]) -> frozenset[str]:
        found = set()
        for name in dict.fromkeys(names):
            found.add(name)
            with suppress(PathRefused):
                if is_shell and re.search(r"[*?\[]", name):
                    # Glob skips ignored files, such as the `.env` that `.env*` names.
                    found.add(name.rstrip("*"))
                    found.update((await files.glob(posixpath.join(files.root, name)))[:_MOST_FILES])
                found.add(await files.resolve(name))
        return frozenset(_in_checkout(name, files.root, checkout) for name in found)

    return Call(tool, arguments, tuple(line.commands), await on_host(read), await on_host(written))


def named_files(
    tool: str, arguments: Mapping[str, Any], line: ShellLine
) -> tuple[list[str], list[str]]:
    """Return the files that a call reads and those that it writes, as it spells them."""
    paths = [str(arguments[key]) for key in ("file_path", "path") if arguments.get(key)]
    if tool in WRITING_TOOLS:
        return paths, paths
    if tool in READING_TOOLS:
        return paths, []
    read = [*line.inputs, *(name for words in line.commands for name in _read_by(words))]
    written = [*line.outputs, *(name for words in line.commands for name in _written_by(words))]
    folders = ["."]
    for words in line.commands:
        if words[0] in ("cd", "pushd") and words[1:] and len(folders) < 20:
            folders += [words[-1], posixpath.join(folders[-1], words[-1])]
    return _in_any(folders, read), _in_any(folders, written)


def _read_by(words: Words) -> list[str]:
    program, operands = program_name(words), _operands(words)
    if program == "git" and operands and operands[0] in _GIT_READERS:
        return [operand.rpartition(":")[2] for operand in operands[1:]]
    if program in _FILTERS and not {"-e", "-f"} & set(words):
        return operands[1:]
    return [operand.removeprefix("if=") for operand in operands] if program in _READERS else []


def _written_by(words: Words) -> Iterator[str]:
    program, operands = program_name(words), _operands(words)
    in_place = any(re.match(r"-\w*i|--in-place", word) for word in words)
    if program in _WRITERS or (program in ("sed", "perl") and in_place):
        yield from operands
    elif program in ("cp", "install", "ln"):
        yield from operands[-1:]
    elif program == "git" and operands[:1] in (["mv"], ["rm"], ["restore"], ["checkout"]):
        yield from operands[1:]
    elif program == "dd":
        yield from (operand[3:] for operand in operands if operand.startswith("of="))


def _operands(words: Words) -> list[str]:
    return [word for word in words[1:] if word and not word.startswith("-")]


def _in_any(folders: list[str], names: list[str]) -> list[str]:
    """Join each name to each folder that the line may be in when it is used."""
    names = [re.sub(r"^(~|\$HOME)(?=/|$)", lambda _: str(Path.home()), name) for name in names]
    names = [name.removeprefix("$PWD/") for name in names[:_MOST_FILES]]
    return [posixpath.normpath(posixpath.join(each, name)) for each in folders for name in names]


def _in_checkout(name: str, root: str, checkout: Path) -> str:
    path = Path(posixpath.normpath(posixpath.join(root, name)))
    return str(checkout / path.relative_to(root) if path.is_relative_to(root) else path)
