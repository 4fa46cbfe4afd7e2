"""The Debate tool. The lead names the hypotheses, and rules on the positions that come back."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from pydantic import BaseModel, Field

from gitteam.agent.base import Agent, Tool, ToolResult
from gitteam.errors import GitteamError
from gitteam.events import EventLog
from gitteam.model.budget import Budget
from gitteam.roles.library import Roles
from gitteam.team.members.debate_rounds import BRIEFING, Hypothesis, Rounds, ruling_request
from gitteam.team.members.discussion import Discussion
from gitteam.team.state.roster import Roster
from gitteam.team.state.run_info import RunInfo
from gitteam.team.state.task_workspaces import TaskWorkspaces

_ROLE = "general-purpose"
_NOTHING_WAS_RUN = "\n\nThe person has yet to approve this run, so the debaters could only read."


class DebateArguments(BaseModel):
    question: str
    hypotheses: list[str] = Field(
        min_length=2, max_length=5, description="2 to 5 rival causes or options, one per debater"
    )
    rounds: int = Field(2, ge=1, le=3, description="1 to 3")


@dataclass
class DebateTool:
    run: RunInfo
    roles: Roles
    agents: Agent
    budget: Budget
    roster: Roster
    workspaces: TaskWorkspaces
    events: EventLog
    is_approved: Callable[[], bool]
    """Until the person has approved the sandbox and its grants, no agent runs a command."""

    def tool(self) -> Tool[DebateArguments]:
        description = (
            "Have agents test rival hypotheses in throwaway worktrees, and get their evidence. "
            "It is costly: use it for a hard cause or choice that reading cannot settle."
        )
        return Tool("Debate", description, DebateArguments, self._debate, repeatable=True)

    async def _debate(self, call: DebateArguments) -> ToolResult:
        numbered = enumerate(call.hypotheses, 1)
        hypotheses = [Hypothesis(debater=f"debater-{n}", text=text) for n, text in numbered]
        debaters = [hypothesis.debater for hypothesis in hypotheses]
        if self.roster.is_full:
            raise GitteamError("Every place is taken (`teammates`).", "Add a research task.")
        places = debaters[: self.roster.size - len(self.roster.busy)]
        may_run_commands = self.is_approved()
        # The same call continues the same conversations, so a crash costs no round.
        digest = hashlib.sha256(ascii((call, may_run_commands)).encode()).hexdigest()[:8]
        async with AsyncExitStack() as cleanup:
            for place in places:
                self.roster.start_turn(place, None)
                cleanup.callback(self.roster.end_turn, place)
            discussion = Discussion(
                members=dict.fromkeys(debaters, self.roles.get(_ROLE)),
                briefing=BRIEFING,
                run=RunInfo(id=f"{self.run.id}-{digest}"),
                files=await self.workspaces.target_files(),
                agents=self.agents,
                pool=self.workspaces.pool if may_run_commands else None,
                mail_tool=None,
                events=self.events,
                cleanup=cleanup,
            )
            at_once = asyncio.Semaphore(len(places))
            rounds = Rounds(discussion, call.question, hypotheses, call.rounds, at_once)
            await rounds.run(self.budget)
        caveat = "" if may_run_commands else _NOTHING_WAS_RUN
        return ToolResult(ruling_request(rounds.hypotheses) + caveat)
