"""Matches shell commands against patterns such as `git diff:*`."""

import re
import shlex

_TOKEN = re.compile(
    r"""(?P<harmless>\d?>&\d(?![^\s;&|])|[\d&]?>\s*/dev/null(?![^\s;&|]))"""
    r"""|(?P<literal>'[^']*'|\\.|"(?:[^"\\$`]|\\.|\$(?![({\[]))*")"""
    r"""|(?P<separator>[;&|\n])"""
    # Comments and $'...' are here because each changes what a later quote means.
    r"""|(?P<special>\$[({\['"]|[`<>()'"]|(?<![^\s;&|])\#)"""
    r"""|(?P<other>.)""",
    re.DOTALL,
)
_PREFIXES = re.compile(r"(?:(?:\w+=\S*|if|then|elif|else|while|do|env|time|exec|command|[{!]) )*")


def simple_commands(line: str) -> tuple[list[str], bool]:
    """Split `line` into commands. Also return whether it has no substitution or redirection."""
    parts, is_plain = [""], True
    for token in _TOKEN.finditer(line):
        if token.lastgroup in ("literal", "other"):
            parts[-1] += token[0]
        elif token.lastgroup != "harmless":
            parts.append("")
            if token.lastgroup == "special":
                is_plain = False
    return [_unquoted(part) for part in parts if part.strip()], is_plain


def command_matches(command: str, pattern: str) -> bool:
    """Match a pattern: `git diff:*` and `git diff *` cover any arguments, not `git difftool`."""
    stem = re.sub(r"[: ]\*$", "", pattern)
    regex = ".*".join(map(re.escape, _unquoted(stem).split("*")))
    arguments = "" if stem == pattern else "(?:[ :].*)?"
    return bool(re.fullmatch(regex + arguments, command, re.DOTALL))


def without_prefixes(command: str) -> str:
    """Strip assignments and keywords, so that `X=1 git push` and `then git push` are `git push`."""
    return _PREFIXES.sub("", command, count=1)


def _unquoted(command: str) -> str:
    try:
        return " ".join(shlex.split(command))
    except ValueError:
        return command.strip()
