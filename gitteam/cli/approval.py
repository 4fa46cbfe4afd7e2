"""Shows a run's plan, its settings and its estimated cost."""

import asyncio
import sys
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any

from gitteam.api import RunResult, Team
from gitteam.board.task import Task
from gitteam.cli.output import warn
from gitteam.cli.running import with_screen
from gitteam.events import Event, EventLog, PlanProposed, RunStarted

_MAX_TASKS_SHOWN = 40


def plan_lines(tasks: Iterable[Task]) -> list[str]:
    lines = []
    for task in tasks:
        fields = {
            "for": task.role,
            "after": ", ".join(task.after),
            "lands with": task.land_with,
            "also reviewed for": ", ".join(task.lenses),
            "in": ", ".join(task.scope),
        }
        kind = ["research"] if task.type == "research" else []
        kind += [task.condition_text] if task.conditions else []
        details = "; ".join(kind + [f"{label} {text}" for label, text in fields.items() if text])
        lines.append(f"  {task.id}  {task.title}" + (f"  ({details})" if details else ""))
        lines += [f"      - {criterion}" for criterion in task.acceptance]
    return lines


def plan_screen(team: Team, plan: PlanProposed, settings: Mapping[str, str]) -> str:
    """Describe what the person approves. It blocks."""
    from gitteam.team.user.estimate import estimate

    tasks = team.board.tasks()
    planned = [tasks[task_id] for task_id in plan.task_ids if task_id in tasks]
    lines = ["", plan.summary, ""] if plan.summary else [""]
    lines += plan_lines(planned[:_MAX_TASKS_SHOWN])
    if (hidden := len(planned) - _MAX_TASKS_SHOWN) > 0:
        lines.append(f"  and {hidden} more; `gitteam task list` shows all")
    lines.append("")
    cost = estimate(team.paths, team.config, tasks).cost_text
    for label, text in {**settings, "Estimate": cost}.items():
        lines.append(f"  {label:<9}" + text.replace("\n", "\n" + " " * 11))
    return "\n".join(lines)


class _ForwardedEvents(EventLog):
    """Passes events to listeners without writing them to the log a second time."""

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)


class ApprovalScreen:
    """Prints each plan of a run that asks nothing at its own terminal.

    The board is read in a thread while the run continues. So that no progress is printed ahead of
    the plan, the run's events wait in a queue, and the progress view listens to `events` and not
    to the team's own log.
    """

    def __init__(self, team: Team) -> None:
        self.events = _ForwardedEvents(team.events.path)
        self._team = team
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._settings: dict[str, str] = {}

    async def during(self, run: Coroutine[Any, Any, RunResult]) -> RunResult:
        loop = asyncio.get_running_loop()

        def enqueue(event: Event | None = None) -> None:
            loop.call_soon_threadsafe(self._queue.put_nowait, event)

        with self._team.events.listening(enqueue):
            return await with_screen(run, self._handle_queue(), enqueue)

    async def _handle_queue(self) -> None:
        while event := await self._queue.get():
            self.events.emit(event)
            if isinstance(event, RunStarted):
                self._settings = event.settings
            elif isinstance(event, PlanProposed):
                await self._show_plan(event)

    async def _show_plan(self, plan: PlanProposed) -> None:
        warn(await asyncio.to_thread(plan_screen, self._team, plan, self._settings))
        print(file=sys.stderr)
