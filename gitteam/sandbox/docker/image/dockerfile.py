"""Splits a Dockerfile into instructions, and spells them as the engine's own builder reads them."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from gitteam.errors import GitteamError

_FLAGS = re.compile(r"^(?:--\S+\s+)*")
_HEREDOC = re.compile(r"(?:^|\s)<<-?[\"']?(\w+)[\"']?(?=\s|$)")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]{0,1000})|:?\?[^}]{0,1000})?\})")


@dataclass(frozen=True)
class Instruction:
    name: str
    flags: Mapping[str, str]
    rest: str

    @property
    def json_form(self) -> list[str] | None:
        with suppress(ValueError):
            if isinstance(words := json.loads(self.rest), list):
                return list(map(str, words))
        return None

    @property
    def words(self) -> list[str]:
        try:
            return self.json_form or shlex.split(self.rest)
        except ValueError:
            return self.rest.split()

    def __str__(self) -> str:
        """Leave out the flags that only BuildKit knows."""
        flags = [f"--{key}={self.flags[key]}" for key in ("from", "chown") if key in self.flags]
        return " ".join([self.name, *flags, self.rest])


def parse(text: str, path: str) -> Iterator[Instruction]:
    lines = iter(text.splitlines())
    for line in _joined(lines):
        name, rest = [*line.split(maxsplit=1), ""][:2]
        flags = _FLAGS.findall(rest)[0]
        name, rest = name.upper(), rest.removeprefix(flags)
        heredoc = _HEREDOC.search(rest) if name in ("RUN", "COPY", "ADD") else None
        if heredoc and name != "RUN":
            raise GitteamError(
                f"{path} has a here-document in {name}, which needs BuildKit.",
                "Build the image yourself, and set `image`.",
            )
        if heredoc:
            rest = _heredoc_as_command(rest, heredoc, lines)
        pairs = (flag.removeprefix("--").partition("=") for flag in flags.split())
        yield Instruction(name, {key: value for key, _, value in pairs}, rest)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Fill in `$NAME`, `${NAME}` and `${NAME:-default}`."""
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2]) or found[3] or "", text)


def _joined(lines: Iterator[str]) -> Iterator[str]:
    """Drop comments, and join each line that ends in a backslash to the next."""
    start = ""
    for line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line.rstrip().endswith("\\"):
            start += line.rstrip()[:-1]
        else:
            yield (start + line).strip()
            start = ""
    if start.strip():
        yield start.strip()


def _heredoc_as_command(first_line: str, heredoc: re.Match[str], lines: Iterator[str]) -> str:
    body = []
    for line in lines:
        body.append(line)
        if line.strip() == heredoc[1]:
            break
    if heredoc[0] != first_line:
        return json.dumps(["/bin/sh", "-c", "\n".join([first_line, *body])])
    has_interpreter = body and body[0].startswith("#!")
    shell = body[0][2:].split() if has_interpreter else ["/bin/sh"]
    return json.dumps([*shell, "-c", "\n".join(body[:-1])])
