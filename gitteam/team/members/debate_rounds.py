"""The rounds of a debate, in which each debater tests its own hypothesis and the others' claims."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel, Field

from gitteam.agent.base import Tool, end_turn
from gitteam.model.budget import Budget
from gitteam.team.members.discussion import Discussion
from gitteam.team.members.prompts import note

Standing = Literal["survived", "refuted", "undecided"]

BRIEFING = (
    "This is a debate, not a coding job: no file that anyone changes is kept. Each debater has one "
    "hypothesis and a throwaway worktree in which to read, run and experiment. The aim is the "
    "truth. Evidence is a command and its output, or a file and line; agreement is not evidence."
)


class Position(BaseModel):
    standing: Standing = Field(description="How your own hypothesis stands now")
    evidence: str = Field(description="What you ran or read, and what it showed")
    dissent: str = Field("", description="Where you still disagree with another debater, and why")


@dataclass(frozen=True, kw_only=True)
class Hypothesis:
    debater: str
    text: str
    standing: Standing = "undecided"
    evidence: str = "Its debater gave none."
    dissent: str = ""


@dataclass
class Rounds:
    discussion: Discussion
    question: str
    hypotheses: list[Hypothesis]
    """They stand as the last complete round left them."""
    count: int
    at_once: asyncio.Semaphore
    task_ids: Mapping[str, str] = field(default_factory=dict)

    async def run(self, budget: Budget) -> None:
        for number in range(1, self.count + 1):
            arguing = (self._argue(hypothesis, number) for hypothesis in self.hypotheses)
            # Every turn ends before a failure is raised, because the worktrees are closed next.
            results = await asyncio.gather(*arguing, return_exceptions=True)
            for result in results:
                if isinstance(result, BaseException):
                    raise result
            self.hypotheses = [result for result in results if isinstance(result, Hypothesis)]
            if budget.exhausted:
                return

    async def _argue(self, hypothesis: Hypothesis, number: int) -> Hypothesis:
        debater = hypothesis.debater
        if number == 1:
            text = (
                f"You are {debater}. The question: {self.question}\n\nYour hypothesis: "
                f"{hypothesis.text}\n\nGather evidence, and try hardest to prove it wrong."
            )
        else:
            others = _positions([other for other in self.hypotheses if other.debater != debater])
            text = (
                f"{others}\n\nTest the others' claims yourself. Challenge a weak one, answer the "
                "challenges to yours, and concede what the evidence refutes."
            )
        prompt = note(f"{text} This is round {number} of {self.count}; end it with Position.")
        tool = Tool("Position", "End your round.", Position, end_turn, essential=True)
        task_id = self.task_ids.get(debater)
        async with self.at_once:
            outcome = await self.discussion.turn(debater, prompt, tool, task_id)
        if outcome.tool != tool.name:
            self.discussion.events.warn(f"{debater} missed round {number}. {outcome.text}", task_id)
            return hypothesis
        return replace(hypothesis, **Position.model_validate(outcome.arguments).model_dump())


def ruling_request(hypotheses: list[Hypothesis]) -> str:
    return f"The debate is over. Judge by the evidence alone.\n\n{_positions(hypotheses)}"


def _positions(hypotheses: list[Hypothesis]) -> str:
    return "\n\n".join(f"## {each.debater}\n{describe(each)}" for each in hypotheses)


def describe(hypothesis: Hypothesis) -> str:
    dissent = f"\nDissent: {hypothesis.dissent}" if hypothesis.dissent else ""
    return (
        f"Hypothesis: {hypothesis.text}\nStanding: {hypothesis.standing}\n"
        f"Evidence: {hypothesis.evidence}{dissent}"
    )
