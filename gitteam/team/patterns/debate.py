"""A debate: each agent tests one hypothesis and tries to refute the others."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult, end_turn
from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.errors import GitteamError, Refused
from gitteam.events import EventLog
from gitteam.team.members.prompts import note
from gitteam.team.patterns.discussion import Discussion, open_discussion
from gitteam.team.run.wiring import TeamParts
from gitteam.team.state.run_board import RunBoard
from gitteam.text import one_line

Standing = Literal["survived", "refuted", "undecided"]

_BRIEFING = (
    "This is a debate, not a coding job: no file that anyone changes is kept. Each debater has one "
    "hypothesis and a throwaway worktree in which to read, run and experiment. The aim is the "
    "truth. Evidence is a command and its output, or a file and line; agreement is not evidence."
)


class Hypotheses(BaseModel):
    hypotheses: list[str]


class Position(BaseModel):
    standing: Standing = Field(description="How your own hypothesis stands now")
    evidence: str = Field(description="What you ran or read, and what it showed")
    dissent: str = Field("", description="Where you still disagree with another debater, and why")


class Judgement(BaseModel):
    debater: str
    standing: Standing
    evidence: str = Field(description="The evidence that decided it")


class Ruling(BaseModel):
    conclusion: str
    judgements: list[Judgement]


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    debater: str
    text: str
    standing: Standing = "undecided"
    evidence: str = "Its debater gave none."
    dissent: str = ""


@dataclass(frozen=True)
class Debate:
    question: str
    hypotheses: tuple[Hypothesis, ...]
    conclusion: str | None
    """None when the lead gave no ruling; each standing is then the debater's own."""
    cost_usd: float


async def debate(team: TeamParts, question: str, agents: int, rounds: int, role: str) -> Debate:
    if agents < 2 or rounds < 1:
        raise GitteamError("A debate needs two agents and one round.", "Raise -n or --rounds.")
    debaters = [f"debater-{number}" for number in range(1, agents + 1)]
    members = {LEAD: team.roles.get(LEAD), **dict.fromkeys(debaters, team.roles.get(role))}
    async with open_discussion(team, question, members, _BRIEFING) as (discussion, board, budget):
        turns = _Turns(discussion, team.events, question, rounds)
        hypotheses = await turns.ask_for_hypotheses(debaters)
        tasks = await _put_on_board(board, hypotheses)
        try:
            for number in range(1, rounds + 1):
                arguing = (turns.argue(h, tasks[h.debater].id, number) for h in hypotheses)
                hypotheses = await asyncio.gather(*arguing)
                if budget.exhausted or number == rounds:
                    break
                for hypothesis in hypotheses:
                    await discussion.tell(hypothesis.debater, debaters, _describe(hypothesis))
            conclusion, hypotheses = await turns.ask_for_ruling(hypotheses)
        finally:
            for hypothesis in hypotheses:
                await board.report(tasks[hypothesis.debater], _describe(hypothesis))
    return Debate(question, tuple(hypotheses), conclusion, budget.spent_usd)


async def _put_on_board(board: RunBoard, hypotheses: list[Hypothesis]) -> dict[str, Task]:
    drafts = [Task(id="", title=one_line(h.text), body=h.text, type="research") for h in hypotheses]
    return {
        h.debater: await board.claim(task, h.debater, base=None, plan_first=False)
        for h, task in zip(hypotheses, await board.add_tasks(drafts, LEAD), strict=True)
    }


@dataclass
class _Turns:
    discussion: Discussion
    events: EventLog
    question: str
    rounds: int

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

    async def argue(self, hypothesis: Hypothesis, task_id: str, number: int) -> Hypothesis:
        debater = hypothesis.debater
        if number == 1:
            text = (
                f"You are {debater}. The question: {self.question}\n\nYour hypothesis: "
                f"{hypothesis.text}\n\nGather evidence, and try hardest to prove it wrong."
            )
        else:
            text = (
                "Test the others' claims yourself. Challenge a weak one directly with SendMessage, "
                "answer those made to you, and concede what the evidence refutes."
            )
        prompt = note(f"{text} This is round {number} of {self.rounds}; end it with Position.")
        tool = Tool("Position", "End your round.", Position, end_turn, essential=True)
        outcome = await self.discussion.turn(debater, prompt, tool, task_id)
        if outcome.tool != tool.name:
            self.events.warn(f"{debater} missed round {number}. {outcome.text}", task_id)
            return hypothesis
        return replace(hypothesis, **Position.model_validate(outcome.arguments).model_dump())

    async def ask_for_ruling(self, own: list[Hypothesis]) -> tuple[str | None, list[Hypothesis]]:
        """Have the lead judge the debaters' `own` standings. Return its conclusion too."""
        positions = "\n\n".join(f"## {h.debater}\n{_describe(h)}" for h in own)
        text = f"{self.question}\n\nThe debate is over. Judge by the evidence alone.\n\n{positions}"
        tool = Tool("Ruling", "Close the debate.", Ruling, end_turn, essential=True)
        # A conversation's tools cannot change, so the ruling needs a new conversation.
        outcome = await self.discussion.turn(LEAD, note(text), tool, conversation_suffix="-ruling")
        if outcome.tool != tool.name:
            self.events.warn(f"The lead gave no ruling. {outcome.text}")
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


def _describe(hypothesis: Hypothesis) -> str:
    dissent = f"\nDissent: {hypothesis.dissent}" if hypothesis.dissent else ""
    return (
        f"Hypothesis: {hypothesis.text}\nStanding: {hypothesis.standing}\n"
        f"Evidence: {hypothesis.evidence}{dissent}"
    )
