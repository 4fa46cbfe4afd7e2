"""Runs a command's asynchronous work, and shows its progress in the terminal."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from dataclasses import fields
from typing import Any, TypeVar

import typer

from gitteam.api import Config, Team
from gitteam.cli.output import warn
from gitteam.errors import ExitCode
from gitteam.events import Event, EventLog, Notice
from gitteam.ui.live import live_view

_T = TypeVar("_T")
_TEAM_ARGUMENTS = {"template", *(field.name for field in fields(Config))}


def open_team(context: typer.Context) -> Team:
    """Open the team, with each of the command's options that is named after a config key."""
    settings = {name: value for name, value in context.params.items() if name in _TEAM_ARGUMENTS}
    return Team(name=context.params["team_name"], **settings)


def run_with_view(events: EventLog, work: Coroutine[Any, Any, _T]) -> _T:
    """Run `work` under the live view. Ctrl-C, `kill` and a closed terminal cancel it cleanly."""

    async def until_signalled() -> _T:
        running = asyncio.create_task(work)

        def stop() -> None:
            if not running.cancelling():
                running.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number == signal.SIGINT:
                asyncio.get_running_loop().add_signal_handler(number, stop)
        return await running

    try:
        with live_view(events):
            return asyncio.run(until_signalled())
    except asyncio.CancelledError:
        warn("Interrupted. Run the same command to resume.")
        raise typer.Exit(ExitCode.INTERRUPTED) from None


def run_with_listener(
    events: EventLog, work: Coroutine[Any, Any, _T], listener: Callable[[Event], None]
) -> _T:
    """Run `work` and print its notices. `listener` can print any other events."""
    with events.listening(_print_notice), events.listening(listener):
        return asyncio.run(work)


def _print_notice(event: Event) -> None:
    if isinstance(event, Notice):
        warn(event.text)
