"""A debate: each agent tests one hypothesis and tries to refute the others."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, ToolResult
from gitteam.board.task import Task
from gitteam.config import LEAD
from gitteam.errors import GitteamError, Refused
from gitteam.team.members.prompts import note
from gitteam.team.members.tools.work import end_turn
from gitteam.team.patterns.discussion import Discussion, open_discussion
from gitteam.team.run.wiring import TeamParts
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


@dataclass(frozen=True, kw_only=True)
class Debate:
    question: str
    hypotheses: tuple[Hypothesis, ...]
    conclusion: str | None
    """None when the lead gave no ruling; each standing is then its own debater's."""
    cost_usd: float


async def debate(parts: TeamParts, question: str, agents: int, rounds: int, role: str) -> Debate:
    if agents < 2 or rounds < 1:
        raise GitteamError("A debate needs two agents and one round.", "Raise -n or --rounds.")
    debaters = [f"debater-{number}" for number in range(1, agents + 1)]
    cast = {LEAD: parts.roles.get(LEAD), **dict.fromkeys(debaters, parts.roles.get(role))}
    async with open_discussion(parts, question, cast, _BRIEFING) as table:
        texts = await _frame(table, question, agents)
        held = [
            Hypothesis(debater=name, text=text) for name, text in zip(debaters, texts, strict=True)
        ]
        tasks = await asyncio.to_thread(_put_on_board, parts, held)
        try:
            for number in range(1, rounds + 1):
                turns = (_argue(table, question, h, tasks[h.debater], number, rounds) for h in held)
                held = list(await asyncio.gather(*turns))
                if table.session.budget.exhausted:
                    break
                for hypothesis in held if number < rounds else ():
                    await table.tell(hypothesis.debater, debaters, _stated(hypothesis))
            conclusion, held = await _rule(table, question, held)
        finally:
            for hypothesis in held:
                task = tasks[hypothesis.debater]
                await table.session.apply(task, "report", summary=_stated(hypothesis))
        cost = table.session.budget.spent_usd
    return Debate(question=question, hypotheses=tuple(held), conclusion=conclusion, cost_usd=cost)


async def _frame(table: Discussion, question: str, count: int) -> list[str]:
    async def accept(given: Hypotheses) -> ToolResult:
        if len(given.hypotheses) != count or len({*filter(str.strip, given.hypotheses)}) != count:
            raise GitteamError(f"Give exactly {count} different hypotheses.")
        return ToolResult("The debate begins.", ends_turn=True)

    prompt = note(
        f"{question}\n\nRead the code, then frame {count} rival hypotheses for this question: "
        "causes if it is about a fault, options if it is a choice, flaws if it is about a "
        "specification. Make each specific enough to be proved wrong."
    )
    tool = Tool("Hypotheses", "Open the debate.", Hypotheses, accept, essential=True)
    outcome = await table.turn(LEAD, prompt, tool)
    if outcome.tool != tool.name:
        raise Refused(f"The lead framed no hypotheses. {outcome.text}", "Ask again.")
    return Hypotheses.model_validate(outcome.arguments).hypotheses


def _put_on_board(parts: TeamParts, held: list[Hypothesis]) -> dict[str, Task]:
    drafts = [Task(id="", title=one_line(h.text), body=h.text, type="research") for h in held]
    return {
        h.debater: parts.board.apply(task.id, "claim", by=LEAD, owner=h.debater, claimed_by="run")
        for h, task in zip(held, parts.board.add(*drafts, by=LEAD), strict=True)
    }


async def _argue(
    table: Discussion, question: str, held: Hypothesis, task: Task, number: int, rounds: int
) -> Hypothesis:
    if number == 1:
        text = (
            f"You are {held.debater}. The question: {question}\n\nYour hypothesis: {held.text}\n\n"
            "Gather evidence, and try hardest to prove it wrong."
        )
    else:
        text = (
            "Test the others' claims yourself. Challenge a weak one directly with SendMessage, "
            "answer those made to you, and concede what the evidence refutes."
        )
    prompt = note(f"{text} This is round {number} of {rounds}; end it with Position.")
    tool = Tool("Position", "End your round.", Position, end_turn, essential=True)
    outcome = await table.turn(held.debater, prompt, tool, task.id)
    if outcome.tool != tool.name:
        table.session.notice(f"{held.debater} missed round {number}. {outcome.text}", task.id)
        return held
    return replace(held, **Position.model_validate(outcome.arguments).model_dump())


async def _rule(
    table: Discussion, question: str, held: list[Hypothesis]
) -> tuple[str | None, list[Hypothesis]]:
    positions = "\n\n".join(f"## {h.debater}\n{_stated(h)}" for h in held)
    prompt = note(f"{question}\n\nThe debate is over. Judge by the evidence alone.\n\n{positions}")
    tool = Tool("Ruling", "Close the debate.", Ruling, end_turn, essential=True)
    # A conversation keeps its tools, so the ruling needs one of its own.
    outcome = await table.turn(LEAD, prompt, tool, sitting="-ruling")
    if outcome.tool != tool.name:
        table.session.notice(f"The lead gave no ruling. {outcome.text}")
        return None, held
    ruling = Ruling.model_validate(outcome.arguments)
    judged = {j.debater: j.model_dump() for j in ruling.judgements}
    return ruling.conclusion, [_overruled(h, replace(h, **judged.get(h.debater, {}))) for h in held]


def _overruled(own: Hypothesis, judged: Hypothesis) -> Hypothesis:
    """A debater who does not accept the ruling is on record."""
    if own.standing in (judged.standing, "undecided"):
        return judged
    return replace(
        judged, dissent=f"It holds that this {own.standing}: {own.evidence} {own.dissent}".strip()
    )


def _stated(held: Hypothesis) -> str:
    dissent = f"\nDissent: {held.dissent}" if held.dissent else ""
    return f"Hypothesis: {held.text}\nStanding: {held.standing}\nEvidence: {held.evidence}{dissent}"
