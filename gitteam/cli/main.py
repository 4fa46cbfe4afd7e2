"""The entry point. It imports only the command that was asked for."""

import importlib
import os
import pkgutil
import sys
from typing import Annotated

import typer

from gitteam.cli import commands
from gitteam.cli.free_text import FreeTextCommand
from gitteam.cli.output import warn
from gitteam.errors import ExitCode, GitteamError


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"gitteam {version('gitteam')}")
        raise typer.Exit


def _root(
    context: typer.Context,
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Run a team of coding agents on one git repository and keep its main branch green.

    With no command, opens the terminal app.

    Example: gitteam run "add CSV export and a --since filter"
    """
    if context.invoked_subcommand is None:
        from gitteam.cli.commands.watch import open_app

        open_app(context)


def build_app(only: str | None = None) -> typer.Typer:
    """The whole command line, or just the command `only` when there is one of that name."""
    app = typer.Typer(
        name="gitteam",
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=FreeTextCommand)(module.command)
    return app


def main() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="gitteam")
    except GitteamError as error:
        warn(f"error: {error}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except OSError as error:
        if os.environ.get("GITTEAM_DEBUG"):
            raise
        warn(f"error: {error}")
        sys.exit(ExitCode.BAD_USAGE)
