"""Finds the commands in a line of shell, and matches them against patterns like `git diff:*`."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import dropwhile, pairwise

Words = list[str]

_QUOTED = r"""'[^']*'|\\.|"(?:[^"\\$`]|\\.|\$(?![({\[]))*\""""
_TOKEN = re.compile(
    r"""(?P<harmless>\d?>&\d(?![^\s;&|])|[\d&]?>\s*/dev/null(?![^\s;&|]))"""
    rf"""|(?P<literal>{_QUOTED})"""
    r"""|(?P<redirect>[\d&]?(?P<arrow><<+-?|>[>|]?|<)[ \t]*"""
    rf"""(?P<target>(?:{_QUOTED}|[^\s;&|<>()`'"\\])+))"""
    r"""|(?P<separator>[;&|\n])"""
    # Comments and $'...' are here because each changes what a later quote means.
    r"""|(?P<special>\$[({\['"]|[`<>()'"]|(?<![^\s;&|])\#)"""
    r"""|(?P<other>.)""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+\+?=")
_OPERATOR = r"[|;&<>]+"
_KEYWORDS = ("if", "then", "elif", "else", "while", "until", "do", "{", "!")
_WRAPPERS = (
    *("builtin", "command", "env", "exec", "ionice", "nice", "noglob", "nohup", "setsid"),
    *("stdbuf", "sudo", "time", "timeout", "watch", "xargs"),
)
_SHELLS = ("sh", "bash", "dash", "zsh")
_DEEPEST_NESTING = 8
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_LONGEST_FOR_SHLEX = 20_000


@dataclass
class ShellLine:
    commands: list[Words] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """The files that are read with `<`."""
    outputs: list[str] = field(default_factory=list)
    is_plain: bool = True
    """It has no substitution or redirection."""


def parse_line(text: str) -> ShellLine:
    """Split `text` into its commands, as they are written."""
    line = ShellLine()
    parts: list[list[str]] = [[]]
    for token in _TOKEN.finditer(text):
        if token.lastgroup in ("literal", "other"):
            parts[-1].append("" if token[0] == "\\\n" else token[0])
        elif token.lastgroup == "redirect":
            line.is_plain = False
            if not token["arrow"].startswith("<<"):
                files = line.inputs if token["arrow"] == "<" else line.outputs
                files += split_words(token["target"])
        elif token.lastgroup != "harmless":
            parts.append([])
            line.is_plain &= token.lastgroup != "special"
    line.commands = [words for part in parts if (words := split_words("".join(part)))]
    return line


def everything_run(text: str, depth: int = 0) -> ShellLine:
    """Parse `text`, and add the commands that wrappers, `sh -c` and `eval` in it would run."""
    # An apostrophe in a comment or a here-document would hide the lines that follow it.
    pieces = [text, *text.split("\n")] if "\n" in text and re.search("#|<<", text) else [text]
    found = ShellLine()
    for line in map(parse_line, pieces):
        commands = [inner for words in line.commands for inner in _unwrapped(words, depth, set())]
        scripts = filter(None, map(_inline_script, commands)) if depth < _DEEPEST_NESTING else ()
        line.commands = commands
        for each in (line, *(everything_run(script, depth + 1) for script in scripts)):
            found.commands += each.commands
            found.inputs += each.inputs
            found.outputs += each.outputs
    return found


def command_matches(words: Words, pattern: str) -> bool:
    """Match a pattern: `git diff:*` and `git diff *` cover any arguments, not `git difftool`."""
    stem = re.sub(r"[: ]\*$", "", pattern)
    glob, command = _only_stars(" ".join(split_words(stem))), " ".join(words)
    return fnmatchcase(command, glob) or (stem != pattern and fnmatchcase(command, f"{glob}[ :]*"))


def line_matches(text: str, pattern: str) -> bool:
    """Match a pattern that spans several commands, such as `curl * | sh`, anywhere in a line."""
    if not re.search(_OPERATOR, pattern):
        return False
    line, wanted = (
        " ".join(re.sub(_OPERATOR, r" \g<0> ", each).split())
        for each in (text, re.sub(r"[: ]\*$", "", pattern))
    )
    return fnmatchcase(f" {line} ", f"* {_only_stars(wanted)} *")


def spellings(words: Words) -> Iterator[Words]:
    """Yield the command, and its plain form: `/usr/bin/git -C x push` is also `git push`."""
    yield words
    program, arguments = program_name(words), words[1:]
    while program == "git" and arguments and arguments[0].startswith("-"):
        arguments = arguments[2 if arguments[0] in ("-C", "-c") else 1 :]
    yield [program, *arguments]


def program_name(words: Words) -> str:
    return posixpath.basename(words[0])


def split_words(text: str) -> Words:
    if len(text) > _LONGEST_FOR_SHLEX:  # shlex takes quadratic time on a long word.
        return re.sub(r"""['"\\]""", "", text).split()
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def _only_stars(pattern: str) -> str:
    """Make a glob in which nothing but `*` is special."""
    return re.sub(r"[?\[]", r"[\g<0>]", pattern)


def _unwrapped(words: Words, depth: int, seen: set[tuple[int, str]]) -> Iterator[Words]:
    """Yield the command without its leading keywords and assignments, then those that it wraps."""
    # A chain of wrappers with options leads to the same words in very many ways.
    if (place := (depth, "\0".join(words))) in seen:
        return
    seen.add(place)
    words = list(dropwhile(lambda word: word in _KEYWORDS, words))
    if words and _ASSIGNMENT.match(words[0]):
        yield words
        words = next((words[i:] for i, w in enumerate(words) if not _ASSIGNMENT.match(w)), [])
    if not words:
        return
    yield words
    if depth < _DEEPEST_NESTING:
        for wrapped in _wrapped_in(words):
            yield from _unwrapped(wrapped, depth + 1, seen)


def _wrapped_in(words: Words) -> Iterator[Words]:
    """Yield each command that this one may wrap. An option's value looks like the start of one."""
    if program_name(words) == "find":
        actions = [i for i, word in enumerate(words) if word in _FIND_ACTIONS]
        yield from (words[start + 1 : end] for start, end in pairwise([*actions, len(words)]))
    if program_name(words) not in _WRAPPERS or words[:2] in (["command", "-v"], ["command", "-V"]):
        return
    for index, word in enumerate(words[1:8], 1):
        if not re.match(r"-|[\d.]+[smhd]?$", word):
            yield words[index:]
            if not words[index - 1].startswith("-"):
                return


def _inline_script(words: Words) -> str | None:
    if words[0] == "eval":
        return " ".join(words[1:])
    if program_name(words) in _SHELLS:
        options = enumerate(words[:-1])
        return next((words[i + 1] for i, word in options if re.fullmatch(r"-\w*c", word)), None)
    return None
