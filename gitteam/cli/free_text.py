"""Titles, messages and files as people type and save them."""

import sys
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from gitteam.errors import GitteamError

MAX_INPUT_BYTES = 16_000_000


class FreeTextCommand(TyperCommand):
    """Takes a last argument such as "--since is ignored" as text, not as an unknown option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            return super().parse_args(ctx, args)
        takes_value = {
            name: not getattr(parameter, "is_flag", True)
            for parameter in self.get_params(ctx)
            for name in (*parameter.opts, *parameter.secondary_opts)
        }
        others: list[str] = []
        texts: list[str] = []
        for previous, word in zip(["", *args], args, strict=False):
            is_text = not takes_value.get(previous) and _only_looks_like_option(word, takes_value)
            (texts if is_text else others).append(word)
        return super().parse_args(ctx, [*others, "--", *texts] if texts else args)


def _only_looks_like_option(word: str, takes_value: dict[str, bool]) -> bool:
    name = word.partition("=")[0]
    if not word.startswith("-") or word == "-" or name in takes_value:
        return False
    return " " in word or not (word.startswith("--") or takes_value.get(word[:2]))


def read_text(source: Path) -> str:
    """A file's text with plain line ends; `-` is standard input."""
    from gitteam.board.taskfile import decode

    try:
        with sys.stdin.buffer if str(source) == "-" else source.open("rb") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
        if len(data) > MAX_INPUT_BYTES:
            raise GitteamError(f"It is larger than {MAX_INPUT_BYTES:,} bytes.", "Split it.")
        return decode(data)
    except OSError as error:
        raise GitteamError(f"Cannot read {source}: {error.strerror}.", "Check the path.") from None
    except GitteamError as error:
        raise GitteamError(f"Cannot read {source}. {error.problem}", error.fix) from None


def text_or_stdin(text: str) -> str:
    return read_text(Path("-")) if text == "-" else text
