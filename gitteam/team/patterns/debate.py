"""A debate: each agent tests one hypothesis and tries to refute the others."""

import asyncio
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult, end_turn
from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.errors import GitteamError, Refused
from gitteam.team.members.debate_rounds import (
    BRIEFING,
    Hypothesis,
    Rounds,
    Standing,
    describe,
    ruling_request,
)
from gitteam.team.members.discussion import Discussion
from gitteam.team.members.prompts import note
from gitteam.team.patterns.discussion import open_discussion
from gitteam.team.start.parts import TeamParts
from gitteam.team.state.run_board import RunBoard
from gitteam.text import one_line


class Hypotheses(BaseModel):
    hypotheses: list[str]


class Judgement(BaseModel):
    debater: str
    standing: Standing
    evidence: str = Field(description="The evidence that decided it")


class Ruling(BaseModel):
    conclusion: str
    judgements: list[Judgement]


@dataclass(frozen=True)
class Debate:
    question: str
    hypotheses: tuple[Hypothesis, ...]
    conclusion: str | None
    """None when the lead gave no ruling; each standing is then the debater's own."""
    cost_usd: float
    unpriced_tokens: int = 0


async def debate(team: TeamParts, question: str, agents: int, rounds: int, role: str) -> Debate:
    if agents < 2 or rounds < 1:
        raise GitteamError("A debate needs two agents and one round.", "Raise -n or --rounds.")
    debaters = [f"debater-{number}" for number in range(1, agents + 1)]
    members = {LEAD: team.roles.get(LEAD), **dict.fromkeys(debaters, team.roles.get(role))}
    async with open_discussion(team, question, members, BRIEFING) as (discussion, mail, budget):
        turns = _LeadTurns(discussion, question)
        hypotheses = await turns.ask_for_hypotheses(debaters)
        tasks = await _put_on_board(mail.board, hypotheses)
        ids = {debater: task.id for debater, task in tasks.items()}
        arguing = Rounds(discussion, question, hypotheses, rounds, asyncio.Semaphore(agents), ids)
        try:
            await arguing.run(budget)
            conclusion, arguing.hypotheses = await turns.ask_for_ruling(arguing.hypotheses)
        finally:
            for hypothesis in arguing.hypotheses:
                await mail.board.report(tasks[hypothesis.debater], describe(hypothesis))
    argued = tuple(arguing.hypotheses)
    return Debate(question, argued, conclusion, budget.spent_usd, budget.unpriced_tokens)


async def _put_on_board(board: RunBoard, hypotheses: list[Hypothesis]) -> dict[str, Task]:
    drafts = [Task(id="", title=one_line(h.text), body=h.text, type="research") for h in hypotheses]
    return {
        h.debater: await board.claim(task, h.debater, base=None, plan_first=False)
        for h, task in zip(hypotheses, await board.add_tasks(drafts, LEAD), strict=True)
    }


@dataclass
class _LeadTurns:
    discussion: Discussion
    question: str

    async def ask_for_hypotheses(self, debaters: list[str]) -> list[Hypothesis]:
        count = len(debaters)

        async def accept(call: Hypotheses) -> ToolResult:
            if len(call.hypotheses) != count or len({*filter(str.strip, call.hypotheses)}) != count:
                raise GitteamError(f"Give exactly {count} different hypotheses.")
            return ToolResult("The debate begins.", ends_turn=True)

        prompt = note(
            f"{self.question}\n\nRead the code, then frame {count} rival hypotheses for this "
            "question: causes if it is about a fault, options if it is a choice, flaws if it is "
            "about a specification. Make each specific enough to be proved wrong."
        )
        tool = Tool("Hypotheses", "Open the debate.", Hypotheses, accept, essential=True)
        outcome = await self.discussion.turn(LEAD, prompt, tool)
        if outcome.tool != tool.name:
            raise Refused(f"The lead framed no hypotheses. {outcome.text}", "Ask again.")
        pairs = zip(debaters, Hypotheses.model_validate(outcome.arguments).hypotheses, strict=True)
        return [Hypothesis(debater=debater, text=text) for debater, text in pairs]

    async def ask_for_ruling(self, own: list[Hypothesis]) -> tuple[str | None, list[Hypothesis]]:
        """Have the lead judge the debaters' `own` standings. Return its conclusion too."""
        text = f"{self.question}\n\n{ruling_request(own)}"
        tool = Tool("Ruling", "Close the debate.", Ruling, end_turn, essential=True)
        # A conversation's tools cannot change, so the ruling needs a new conversation.
        outcome = await self.discussion.turn(LEAD, note(text), tool, conversation_suffix="-ruling")
        if outcome.tool != tool.name:
            self.discussion.events.warn(f"The lead gave no ruling. {outcome.text}")
            return None, own
        ruling = Ruling.model_validate(outcome.arguments)
        changes = {j.debater: j.model_dump() for j in ruling.judgements}
        judged = [_with_dissent(h, replace(h, **changes.get(h.debater, {}))) for h in own]
        return ruling.conclusion, judged


def _with_dissent(own: Hypothesis, judged: Hypothesis) -> Hypothesis:
    """Record the debater's own view as dissent, if the ruling differs from it."""
    if own.standing in (judged.standing, "undecided"):
        return judged
    dissent = f"It holds that this {own.standing}: {own.evidence} {own.dissent}"
    return replace(judged, dissent=dissent.strip())
