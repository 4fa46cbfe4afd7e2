"""Running the engine from a terminal, and printing how it ended."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import typer

from gitteam.board.task import Task
from gitteam.cli.output import show, show_json, warn
from gitteam.config import Config
from gitteam.errors import ExitCode
from gitteam.events import EventLog
from gitteam.gate.base import GateOutcome, Held, Landed
from gitteam.team.run.result import RunResult
from gitteam.ui.formatting import columns, dollars
from gitteam.ui.live import live_view

_T = TypeVar("_T")


def run_with_view(events: EventLog, work: Coroutine[Any, Any, _T]) -> _T:
    """Ctrl-C, `kill` and a closed terminal all stop the work in order."""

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
        warn("Interrupted. Everything is saved; the same command carries on.")
        raise typer.Exit(ExitCode.INTERRUPTED) from None


def show_result(result: RunResult, config: Config, as_json: bool = False) -> None:
    if as_json:
        show_json(_result_as_json(result))
        return
    landed = [(t.landing.commit[:8], t.id, t.title) for t in result.completed if t.landing]
    if landed:
        show("\n  ".join([f"Landed {config.landing_place(result.target)}:", *columns(landed)]))
    for task in result.completed:
        if not task.landing:
            show(f"Report of {task.id}, {task.title}:\n{_indented(task.summary)}")
    for item in result.remaining:
        show(
            f"{item.task.status.replace('_', ' ').capitalize()}: {item.task.id}  {item.task.title}"
        )
        show(_indented(item.why) + (f"\n  To go on: {item.way_on}" if item.way_on else ""))
    if result.lead_says:
        show(f"The lead says:\n{_indented(result.lead_says)}")
    if result.reason:
        show(result.reason)
    elif not (result.completed or result.remaining or result.lead_says):
        show('Nothing to do. Give a goal, as in `gitteam run "add CSV export"`, or add a task.')
    show(f"Cost: {dollars(result.cost_usd)}")


def finish_submission(task: Task, outcome: GateOutcome, config: Config, as_json: bool) -> None:
    text = (
        f"Landed {config.landing_place(outcome.landing.target)} as {outcome.landing.commit[:12]}."
        if isinstance(outcome, Landed)
        else outcome.text
    )
    if as_json:
        commit = outcome.landing.commit if isinstance(outcome, Landed) else None
        name = type(outcome).__name__.lower()
        show_json({"task": task.id, "outcome": name, "commit": commit, "text": text})
    elif isinstance(outcome, Held) and outcome.cause == "approval":
        show(f"{text}\nRun `gitteam approve {task.id}`, then this command again.")
    else:
        show(text if isinstance(outcome, Landed) else f"Not landed. {text}")
    raise typer.Exit(ExitCode.OK if isinstance(outcome, Landed) else ExitCode.WORK_REMAINS)


def _result_as_json(result: RunResult) -> dict[str, Any]:
    return {
        "target": result.target,
        "completed": [
            {"id": t.id, "title": t.title, "commit": t.landing and t.landing.commit}
            for t in result.completed
        ],
        "remaining": [
            {"id": r.task.id, "title": r.task.title, "status": r.task.status, "why": r.why}
            for r in result.remaining
        ],
        "reason": result.reason,
        "lead_says": result.lead_says,
        "cost_usd": result.cost_usd,
    }


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines())
