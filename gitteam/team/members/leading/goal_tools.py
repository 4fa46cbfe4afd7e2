"""AskHuman and GiveUp for the lead. They write to the run's record, which outlasts a kill."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Any

from gitteam.agent.base import Tool, ToolResult
from gitteam.config import LEAD
from gitteam.errors import GitteamError
from gitteam.events import DecisionNeeded, EventLog
from gitteam.paths import TeamPaths
from gitteam.team.members.tools.work import AskHuman, GiveUp
from gitteam.team.state.run_board import RunBoard
from gitteam.team.state.run_info import RunInfo

NOBODY_IS_THERE = (
    "Nobody is there to answer. Decide yourself and say what you assumed, or call GiveUp if any "
    "guess would be too risky."
)


@dataclass
class GoalTools:
    paths: TeamPaths
    run: RunInfo
    board: RunBoard
    events: EventLog
    attended: bool

    def tools(self) -> list[Tool[Any]]:
        tool = partial(Tool, repeatable=True)
        ask = "Ask what only the person can decide. Your turn ends, and goes on with the answer."
        give_up = "Say that the goal is not met and that no task can meet it. The run then fails."
        return [
            tool("AskHuman", ask, AskHuman, self._ask),
            tool("GiveUp", give_up, GiveUp, self._give_up, essential=True),
        ]

    async def _ask(self, call: AskHuman) -> ToolResult:
        if not self.attended:
            return ToolResult(NOBODY_IS_THERE)
        if not (question := call.question.strip()):
            raise GitteamError("The question is empty.")
        await asyncio.to_thread(self.run.record_question, self.paths, question)
        self.events.emit(DecisionNeeded(task_id=LEAD, member=LEAD, kind="question", text=question))
        return ToolResult("Asked. The answer comes as the person's mail.", ends_turn=True)

    async def _give_up(self, call: GiveUp) -> ToolResult:
        if not (reason := call.reason.strip()):
            raise GitteamError("The reason is empty.", "Tell the person what is missing, and why.")
        if not self.run.planned:
            await self._cancel_plan()
        await asyncio.to_thread(self.run.record_unmet, self.paths, reason)
        self.events.warn(f"The goal is not met: {reason}", member=LEAD)
        return ToolResult("The person has been told.", ends_turn=True)

    async def _cancel_plan(self) -> None:
        planned = [
            task.id
            for task in (await self.board.tasks()).values()
            if task.created_by == LEAD and task.created >= self.run.started
            if not (task.approved or task.finished)
        ]
        await self.board.cancel(planned, LEAD, "The lead gave up the goal.")
