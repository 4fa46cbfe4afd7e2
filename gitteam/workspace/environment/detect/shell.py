"""Takes shell scripts apart far enough to see which programs they run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

_CI_EXPRESSION = r"\$\{\{[^\n]{0,300}?\}\}"
_WORD = re.compile(rf"""(?:{_CI_EXPRESSION}|'[^']*'|"[^"]*"|\S)+""")
_TOKEN = re.compile(
    _CI_EXPRESSION + r"""|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)|\\.|(?<!\S)#[^\n]*"""
    r"|&&|\|\||[<>]&|&>|<<|[\w./=:-]+|.",
    re.DOTALL,
)
_SEQUENCE = ("\n", "&&", ";")
_OTHER_OPERATORS = ("||", "|", "&", "(", ")", "<<")
_BLOCK_START = re.compile(r"(if|for|while|until|case|function|\{)(\s|$)")
_KEYWORDS = ("if", "then", "else", "elif", "while", "until", "do", "!", "{")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_PYTHON = re.compile(r"python[\d.]*|pypy3?")
# These run the rest of their arguments as a command.
_WRAPPERS = (
    *("env", "time", "exec", "command", "xargs", "cross-env", "npx", "bunx", "nyc", "c8"),
    *("pnpm exec", "npm exec", "yarn exec", "bundle exec", "xvfb-run", "sudo"),
)
# These also choose or make a Python environment, which set-up does in their place.
_LAUNCHERS = ("uv run", "uvx", "uv tool run", "pipx run", "poetry run", "pipenv run", "rye run")
_OPTIONS_WITH_VALUE = (
    *("--with", "--with-requirements", "--group", "--only-group", "--no-group", "--extra"),
    *("--python", "-p", "--from", "--spec", "--package", "--resolution", "--python-preference"),
    *("--source", "--rcfile", "--omit", "--include", "--data-file", "--reporter", "-r", "-W", "-X"),
)


def commands_in_sequence(script: str) -> list[str] | None:
    """Split at line ends, `;` and `&&`. Return None if there is a block such as `if`."""
    commands = _split(script, _SEQUENCE)
    for command in commands:
        tokens = _TOKEN.findall(command)
        if _BLOCK_START.match(command) or "<<" in tokens or tokens.count("(") != tokens.count(")"):
            return None
    return commands


def is_simple(command: str) -> bool:
    """Tell whether this runs one program, and so exits as that program does."""
    tokens = _TOKEN.findall(command)
    return set(tokens).isdisjoint(_SEQUENCE + _OTHER_OPERATORS)


def every_command(script: str, *, with_substitutions: bool = True) -> Iterator[list[str]]:
    """Yield the words of each command, including those in pipes and blocks."""
    for command in _split(script, _SEQUENCE + _OTHER_OPERATORS):
        words = words_of(command)
        while words and words[0] in _KEYWORDS:
            del words[0]
        if words:
            yield words
        for parenthesised, quoted in _SUBSTITUTION.findall(command if with_substitutions else ""):
            yield from every_command(parenthesised or quoted)


def words_of(command: str) -> list[str]:
    command = re.sub(_CI_EXPRESSION, "${{}}", command)
    try:
        return shlex.split(command)
    except ValueError:
        return command.split()


def without_launcher(command: str) -> tuple[str, list[str]]:
    """Turn `uv run --group a pytest` into `pytest`, and return the launcher's words as well."""
    words = words_of(command)
    start = next((n for n, word in enumerate(words) if not _ASSIGNMENT.fullmatch(word)), 0)
    rest = _after(_LAUNCHERS, words[start:])
    if not rest:
        return command, []
    launcher = words[start : -len(rest)]
    # The text is cut, and not joined again from its words, so that globs and variables survive.
    spans = [word.span() for word in _WORD.finditer(command)]
    if len(spans) != len(words):
        return command, []
    arguments = command[spans[-len(rest)][1] :]
    program = rest[0].partition("@")[0]
    if program.endswith(".py") or {"-m", "--module"} & set(launcher):
        program = f"python {program}" if program.endswith(".py") else f"python -m {program}"
    return command[: spans[start][0]] + program + arguments, [*launcher, rest[0]]


def program_and_arguments(words: Sequence[str]) -> list[str]:
    """Strip what only starts a program: `A=1 coverage run -m pytest -q` gives `pytest -q`."""
    words = list(words)
    while words:
        words[0] = words[0] if _ASSIGNMENT.fullmatch(words[0]) else _program_name(words[0])
        if _ASSIGNMENT.fullmatch(words[0]):
            del words[0]
        elif words[0] == "python" and "-m" in words[1:-1] and not words[1].endswith(".py"):
            words = words[words.index("-m") + 1 :]
        elif rest := _after(("coverage run",), words):
            words = rest if "-m" in words[: -len(rest)] else ["python", *rest]
        elif rest := _after(_WRAPPERS + _LAUNCHERS, words):
            words = rest
        else:
            break
    return words


def option_values(words: Sequence[str], *options: str) -> list[str]:
    """List the values of these options, written as `--name a`, `--name=a` or `-na`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        for option in options:
            prefix = f"{option}=" if option.startswith("--") else option
            if word == option and following:
                values.append(following)
            elif word != option and word.startswith(prefix):
                values.append(word.removeprefix(prefix))
    return values


def _program_name(word: str) -> str:
    """Keep the path of a project's own script, and drop that of an installed program."""
    name = posixpath.basename(word)
    if _PYTHON.fullmatch(name):
        return "python"
    return name if re.search(r"^/|venv[^/]{0,255}/|\.bin/", word) else word


def _after(prefixes: Sequence[str], words: list[str]) -> list[str]:
    """If `words` start with one of `prefixes`, return what follows it and its options."""
    for prefix in map(str.split, prefixes):
        if words[: len(prefix)] == prefix:
            rest = words[len(prefix) :]
            while rest and rest[0].startswith("-"):
                rest = rest[2:] if rest[0] in _OPTIONS_WITH_VALUE else rest[1:]
            return rest
    return []


def _split(script: str, separators: Sequence[str]) -> list[str]:
    commands: list[list[str]] = [[]]
    for token in _TOKEN.findall(re.sub(r"(?<![ \t])[ \t]*\\\n\s*", " ", script)):
        if token in separators:
            commands.append([])
        elif not token.startswith("#") or (commands[-1] and not commands[-1][-1].isspace()):
            commands[-1].append(token)
    return [text for tokens in commands if (text := "".join(tokens).strip())]
