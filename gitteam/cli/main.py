"""The entry point. To start quickly, it imports only the module of the command that is run."""

import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from gitteam.cli.free_text import FreeTextCommand
from gitteam.cli.help_groups import GroupedCommands
from gitteam.cli.output import warn
from gitteam.errors import ExitCode, GitteamError

# Each module in commands/ has one function per command, or a Typer `app` with subcommands.
_COMMANDS_BY_MODULE = {
    "agents": "agents ask chat debate mcp",
    "changes": "revert review submit verify",
    "landed": "diff undo",
    "mail": "inbox send",
    "monitoring": "cost log report status watch",
    "notes": "notes",
    "project": "clean doctor init shell sync",
    "run": "demo plan run",
    "steering": "answer approve assign budget hire interrupt pause reject resume shutdown stop",
    "task": "task",
}


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"gitteam {version('gitteam')}")
        raise typer.Exit


VersionOption = Annotated[
    bool,
    typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True),
]


def _root(context: typer.Context, _version: VersionOption = False) -> None:
    """Run a team of coding agents on one git repository and keep its main branch green.

    With no command, opens the terminal app.

    Example: gitteam run "add CSV export and a --since filter"
    """
    if context.invoked_subcommand is None:
        from gitteam.cli.commands.monitoring import watch_or_show_help

        watch_or_show_help(context)


def build_app(only: str | None = None) -> typer.Typer:
    """Build the command line. If `only` names a command, leave out all the others."""
    app = typer.Typer(
        name="gitteam",
        cls=GroupedCommands,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    modules = {name: file for file, names in _COMMANDS_BY_MODULE.items() for name in names.split()}
    for name in [only] if only in modules else sorted(modules):
        module = importlib.import_module(f"gitteam.cli.commands.{modules[name]}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=FreeTextCommand)(getattr(module, name))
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
    finally:
        gc.freeze()  # Python would spend half a second of its exit on freeing a vendor's SDK.
