"""The approval screen of a run in a terminal."""

import asyncio
import sys
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from gitteam.api import Team
from gitteam.board.approval import approved_fields
from gitteam.board.task import Task
from gitteam.cli.output import warn
from gitteam.errors import GitteamError
from gitteam.events import Event, PlanDecided, PlanProposed, RunStarted

_T = TypeVar("_T")
_TASKS_SHOWN = 40
_QUESTION = "Start? [y]es, [n]o, `edit ID`, or tell the lead what to change: "


def plan_lines(tasks: Iterable[Task]) -> list[str]:
    lines = []
    for task in tasks:
        facts = {
            "for": task.role,
            "after": ", ".join(task.after),
            "lands with": task.land_with,
            "in": ", ".join(task.scope),
        }
        kind = ["research"] if task.type == "research" else []
        aside = "; ".join(kind + [f"{label} {fact}" for label, fact in facts.items() if fact])
        lines.append(f"  {task.id}  {task.title}" + (f"  ({aside})" if aside else ""))
        lines += [f"      - {criterion}" for criterion in task.acceptance]
    return lines


class ApprovalScreen:
    """Shows the plan and the settings. With `ask`, it reads the decision from the keyboard."""

    def __init__(self, team: Team, *, ask: bool) -> None:
        self.team = team
        self.ask = ask
        self._settings: dict[str, str] = {}
        self._proposal = PlanProposed(task_ids=[], summary="")
        self._as_shown: list[object] = []

    async def during(self, run: Coroutine[Any, Any, _T]) -> _T:
        with self.team.events.listening(self._hear):
            try:
                return await run
            finally:
                self._stop_reading()

    def _hear(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._settings = event.settings
            case PlanProposed():
                self._proposal = event
                self._show()
            case PlanDecided():
                self._stop_reading()

    def _words(self) -> list[object]:
        return [
            approved_fields(self.team.board.get(task_id)) for task_id in self._proposal.task_ids
        ]

    def _show(self) -> None:
        board, ids = self.team.board.tasks(), self._proposal.task_ids
        self._as_shown = self._words()
        lines = ["", self._proposal.summary, ""] if self._proposal.summary else [""]
        lines += plan_lines(board[id_] for id_ in ids[:_TASKS_SHOWN] if id_ in board)
        if len(ids) > _TASKS_SHOWN:
            lines.append(f"  and {len(ids) - _TASKS_SHOWN} more; `gitteam task list` shows all")
        lines.append("")
        for label, text in self._settings.items():
            lines.append(f"  {label:<9}" + text.replace("\n", "\n" + " " * 11))
        warn("\n".join(lines))
        print(file=sys.stderr)
        if self.ask:
            print(_QUESTION, end="", file=sys.stderr, flush=True)
            asyncio.get_running_loop().add_reader(sys.stdin, self._read_answer)

    def _read_answer(self) -> None:
        line = sys.stdin.readline()
        answer = line.strip()
        if line and not answer:
            print(_QUESTION, end="", file=sys.stderr, flush=True)
            return
        self._stop_reading()
        try:
            self._act_on(answer)
        except GitteamError as error:
            warn(str(error))
            self._show()

    def _act_on(self, answer: str) -> None:
        match answer.lower().split():
            case ["y" | "yes"]:
                self.team.steering.decide_plan(True)
            case [] | ["n" | "no"]:
                self.team.steering.decide_plan(False)
            case ["e" | "edit", task_id]:
                from gitteam.cli.task_editor import edit_task

                # A plan that has changed is proposed again.
                edit_task(self.team.board, task_id)
                if self._as_shown == self._words():
                    self._show()
            case _:
                self.team.steering.decide_plan(False, answer)

    def _stop_reading(self) -> None:
        if self.ask:
            asyncio.get_running_loop().remove_reader(sys.stdin)
