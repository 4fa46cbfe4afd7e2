"""Matching shell commands against patterns such as `git diff:*`."""

import re
import shlex
from contextlib import suppress

_TOKEN = re.compile(
    r"""(?P<harmless>\d?>&\d(?![^\s;&|])|[\d&]?>\s*/dev/null(?![^\s;&|]))"""
    r"""|(?P<literal>'[^']*'|\\.|"(?:[^"\\$`]|\\.|\$(?![({\[]))*")"""
    r"""|(?P<separator>[;&|\n])"""
    # Comments and $'...' are here because each changes what a later quote means.
    r"""|(?P<special>\$[({\['"]|[`<>()'"]|(?<![^\s;&|])\#)"""
    r"""|(?P<other>.)""",
    re.DOTALL,
)
_PRELUDE = re.compile(r"(?:(?:\w+=\S*|if|then|elif|else|while|do|env|time|exec|command|[{!]) )*")


def simple_commands(line: str) -> tuple[list[str], bool]:
    """Each command in `line`, and whether it is plain: no substitution or redirection."""
    parts, is_plain = [""], True
    for token in _TOKEN.finditer(line):
        if token.lastgroup in ("literal", "other"):
            parts[-1] += token[0]
        elif token.lastgroup != "harmless":
            parts.append("")
            is_plain &= token.lastgroup == "separator"
    return [_unquoted(part) for part in parts if part.strip()], is_plain


def command_matches(command: str, pattern: str) -> bool:
    """`git diff:*` and `git diff *` match `git diff` with any arguments, but not `git difftool`."""
    stem = re.sub(r"[: ]\*$", "", pattern)
    shape = ".*".join(map(re.escape, _unquoted(stem).split("*")))
    arguments = "" if stem == pattern else "(?:[ :].*)?"
    return bool(re.fullmatch(shape + arguments, command, re.DOTALL))


def without_prelude(command: str) -> str:
    """`X=1 git push` and `then git push` run `git push`."""
    return _PRELUDE.sub("", command, count=1)


def _unquoted(command: str) -> str:
    with suppress(ValueError):
        return " ".join(shlex.split(command))
    return command.strip()
