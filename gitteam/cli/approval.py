"""Shows a run's plan in the terminal, and asks the person to approve it."""

import asyncio
import sys
from collections.abc import Coroutine, Iterable
from functools import partial
from typing import Any

from gitteam.api import RunResult, Team
from gitteam.board.approval import approved_fields
from gitteam.board.task import Task
from gitteam.cli.output import warn
from gitteam.errors import GitteamError
from gitteam.events import Event, EventLog, PlanDecided, PlanProposed, RunStarted

_MAX_TASKS_SHOWN = 40
_QUESTION = "Start? [y]es, [n]o, `edit ID`, or tell the lead what to change: "


def plan_lines(tasks: Iterable[Task]) -> list[str]:
    lines = []
    for task in tasks:
        fields = {
            "for": task.role,
            "after": ", ".join(task.after),
            "lands with": task.land_with,
            "in": ", ".join(task.scope),
        }
        kind = ["research"] if task.type == "research" else []
        details = "; ".join(kind + [f"{label} {text}" for label, text in fields.items() if text])
        lines.append(f"  {task.id}  {task.title}" + (f"  ({details})" if details else ""))
        lines += [f"      - {criterion}" for criterion in task.acceptance]
    return lines


class _ForwardedEvents(EventLog):
    """Passes events to listeners without writing them to the log a second time."""

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)


class ApprovalScreen:
    """Shows the plan and the settings. With `ask`, it reads the decision from the keyboard.

    The board and the editor are used from threads while the run continues. So that no progress is
    printed ahead of the plan or over the editor, the run's events and the typed lines wait in one
    queue, and the progress view listens to `events` and not to the team's own log.
    """

    def __init__(self, team: Team, *, ask: bool) -> None:
        self.events = _ForwardedEvents(team.events.path)
        self._team = team
        self._ask = ask
        self._queue: asyncio.Queue[Event | str | None] = asyncio.Queue()
        self._settings: dict[str, str] = {}
        self._plan = PlanProposed(task_ids=[], summary="")
        self._shown: list[Task] = []

    async def during(self, run: Coroutine[Any, Any, RunResult]) -> RunResult:
        loop = asyncio.get_running_loop()

        def enqueue(event: Event | None) -> None:
            loop.call_soon_threadsafe(self._queue.put_nowait, event)

        with self._team.events.listening(enqueue):
            running, screen = asyncio.create_task(run), asyncio.create_task(self._handle_queue())
            screen.add_done_callback(partial(_fail_with_screen, running))
            try:
                return await running
            except asyncio.CancelledError:
                if screen.done():
                    screen.result()
                raise
            finally:
                enqueue(None)
                await asyncio.wait([screen])

    async def _handle_queue(self) -> None:
        while (item := await self._queue.get()) is not None:
            if isinstance(item, Event):
                self.events.emit(item)
            match item:
                case RunStarted():
                    self._settings = item.settings
                case PlanProposed():
                    self._plan = item
                    await self._show_plan()
                case PlanDecided():
                    self._stop_reading()
                case str():
                    await self._handle_answer(item)
        self._stop_reading()

    async def _planned_tasks(self) -> list[Task]:
        tasks = await asyncio.to_thread(self._team.board.tasks)
        return [tasks[task_id] for task_id in self._plan.task_ids if task_id in tasks]

    async def _show_plan(self) -> None:
        self._shown = await self._planned_tasks()
        lines = ["", self._plan.summary, ""] if self._plan.summary else [""]
        lines += plan_lines(self._shown[:_MAX_TASKS_SHOWN])
        if (hidden := len(self._shown) - _MAX_TASKS_SHOWN) > 0:
            lines.append(f"  and {hidden} more; `gitteam task list` shows all")
        lines.append("")
        for label, text in self._settings.items():
            lines.append(f"  {label:<9}" + text.replace("\n", "\n" + " " * 11))
        warn("\n".join(lines))
        print(file=sys.stderr)
        if self._ask:
            print(_QUESTION, end="", file=sys.stderr, flush=True)
            asyncio.get_running_loop().add_reader(sys.stdin, self._read_answer)

    def _read_answer(self) -> None:
        line = sys.stdin.readline()
        if line.isspace():
            print(_QUESTION, end="", file=sys.stderr, flush=True)
        else:
            self._stop_reading()
            self._queue.put_nowait(line.strip())

    async def _handle_answer(self, answer: str) -> None:
        decide = self._team.steering.decide_plan
        try:
            match answer.lower().split():
                case ["y" | "yes"]:
                    await asyncio.to_thread(decide, True)
                case [] | ["n" | "no"]:
                    await asyncio.to_thread(decide, False)
                case ["e" | "edit", task_id]:
                    from gitteam.cli.task_editor import edit_task

                    await asyncio.to_thread(edit_task, self._team.board, task_id)
                    edited = await self._planned_tasks()
                    # If the plan has changed, the run proposes it again.
                    if [*map(approved_fields, edited)] == [*map(approved_fields, self._shown)]:
                        await self._show_plan()
                case _:
                    await asyncio.to_thread(decide, False, answer)
        except GitteamError as error:
            warn(str(error))
            await self._show_plan()

    def _stop_reading(self) -> None:
        if self._ask:
            asyncio.get_running_loop().remove_reader(sys.stdin)


def _fail_with_screen(running: asyncio.Task[RunResult], screen: asyncio.Task[None]) -> None:
    """If the screen fails, the run must not wait for an answer that cannot come."""
    if not screen.cancelled() and (error := screen.exception()) and not running.cancelling():
        running.cancel(error)
