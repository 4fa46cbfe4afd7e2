"""Writes docs/commands.md from the command line's own help."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from gitteam.cli.main import build_app

PAGE = Path(__file__).with_name("commands.md")


def contexts(command: Any, name: str, parent: Any = None) -> Iterator[Any]:
    """Yield a Click context for the command and for each of its subcommands."""
    settings = {**command.context_settings, "terminal_width": 100}
    context = command.context_class(command, info_name=name, parent=parent, **settings)
    yield context
    for child_name, child in sorted(getattr(command, "commands", {}).items()):
        if not child.hidden:
            yield from contexts(child, child_name, context)


def help_texts() -> dict[str, str]:
    root = typer.main.get_command(build_app())
    return {context.command_path: context.get_help() for context in contexts(root, "gitteam")}


def reference() -> str:
    sections = (f"## {name}\n\n```text\n{text}\n```\n" for name, text in help_texts().items())
    return "\n".join(["# Commands\n\n`make docs` writes this page from `--help`.\n", *sections])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
