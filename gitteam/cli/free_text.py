"""Reads text that people supply: arguments that start with a dash, files and stdin."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from gitteam.errors import GitteamError

MAX_INPUT_BYTES = 16_000_000


class FreeTextCommand(TyperCommand):
    """Treats a last argument such as "--since is ignored" as text, not as an unknown option."""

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
        for previous, argument in zip(["", *args], args, strict=False):
            if not takes_value.get(previous) and _only_looks_like_option(argument, takes_value):
                texts.append(argument)
            else:
                others.append(argument)
        return super().parse_args(ctx, [*others, "--", *texts] if texts else args)


def _only_looks_like_option(argument: str, takes_value: dict[str, bool]) -> bool:
    name = argument.partition("=")[0]
    if not argument.startswith("-") or argument == "-" or name in takes_value:
        return False
    # "--bdy" is a mistyped option, and "-mtext" is a short option with its value.
    could_be_option = argument.startswith("--") or takes_value.get(argument[:2])
    return " " in argument or not could_be_option


def read_text(source: Path) -> str:
    """Read a text file, or stdin for `-`, and normalise its line endings."""
    from gitteam.board.taskfile import decode

    try:
        # stdin stays open, since a run may go on to ask on it.
        with nullcontext(sys.stdin.buffer) if str(source) == "-" else source.open("rb") as file:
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
