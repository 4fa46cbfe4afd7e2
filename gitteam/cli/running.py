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
from gitteam.waiting import run_to_completion

_T = TypeVar("_T")
_TEAM_ARGUMENTS = {"template", *(field.name for field in fields(Config))}


def open_team(context: typer.Context) -> Team:
    """Open the team, with each of the command's options that is named after a config key."""
    settings = {name: value for name, value in context.params.items() if name in _TEAM_ARGUMENTS}
    return Team(name=context.params["team_name"], **settings)


def run_with_view(events: EventLog, work: Coroutine[Any, Any, _T]) -> _T:
    with live_view(events):
        return run_until_signalled(work)


def run_until_signalled(work: Coroutine[Any, Any, _T]) -> _T:
    """Run `work`. Ctrl-C, `kill` and a closed terminal cancel it cleanly."""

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
        return asyncio.run(until_signalled())
    except asyncio.CancelledError:
        warn("Interrupted. Run the same command to resume.")
        raise typer.Exit(ExitCode.INTERRUPTED) from None


async def with_screen(
    run: Coroutine[Any, Any, _T], screen: Coroutine[Any, Any, None], end_screen: Callable[[], None]
) -> _T:
    """Await a run and the screen that follows it. `end_screen` makes the screen finish."""
    running, showing = asyncio.create_task(run), asyncio.create_task(screen)

    def fail_with_screen(_: object) -> None:
        # The run must not wait for an answer that cannot come.
        if not showing.cancelled() and (error := showing.exception()) and not running.cancelling():
            running.cancel(error)

    showing.add_done_callback(fail_with_screen)
    try:
        return await running
    except asyncio.CancelledError:
        if showing.done():
            showing.result()
        raise
    finally:
        end_screen()
        await run_to_completion(asyncio.wait([showing]))


def run_with_listener(
    events: EventLog, work: Coroutine[Any, Any, _T], listener: Callable[[Event], None]
) -> _T:
    """Run `work` and print its notices. `listener` can print any other events."""
    with events.listening(_print_notice), events.listening(listener):
        return asyncio.run(work)


def _print_notice(event: Event) -> None:
    if isinstance(event, Notice):
        warn(event.text)
