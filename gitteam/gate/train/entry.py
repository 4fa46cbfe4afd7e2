"""One change on its way through the train."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from gitteam.board.task import Landing
from gitteam.gate.base import BeforeLanding, Failed, Held, Landed
from gitteam.gate.candidate import Candidate, Change, MergeProblem
from gitteam.gate.ci import CIRun
from gitteam.review.base import Review


@dataclass(frozen=True)
class Red:
    """CI did not pass with only this change on top of the target, which was at `base`."""

    run: CIRun
    base: str


@dataclass(frozen=True)
class NoShip:
    """The reviewer objected, gave no verdict or has not finished."""


Exit = Landed | Held | Failed | MergeProblem | Red | NoShip
_T = TypeVar("_T")


@dataclass(eq=False)
class TrainEntry:
    change: Change
    clearance: BeforeLanding
    ask_reviewer: Callable[[], Coroutine[Any, Any, Review]]
    review: asyncio.Task[Review] | None = None
    built: Candidate | MergeProblem | None = None
    ci: asyncio.Task[CIRun] | None = None
    exit: asyncio.Future[Exit] = field(default_factory=asyncio.Future)
    withdrawn: bool = False

    @property
    def task_id(self) -> str:
        return self.change.submission.task_id

    @property
    def verdict(self) -> Review | None:
        return _result_of(self.review)

    @property
    def shipped(self) -> bool:
        return self.verdict is not None and self.verdict.verdict == "SHIP"

    @property
    def run(self) -> CIRun | None:
        return _result_of(self.ci)

    def raise_any_error(self) -> None:
        for task in (self.review, self.ci):
            if task and task.done() and (error := task.exception()):
                raise error

    def start_review(self) -> asyncio.Task[Review]:
        self.review = self.review or asyncio.create_task(self.ask_reviewer())
        return self.review

    def drop_candidate(self) -> None:
        if self.ci:
            self.ci.cancel()
        self.built = self.ci = None

    def proof(self, target: str) -> Landing | None:
        """The only way to a landing: green CI on this very tree, and SHIP on this submission."""
        candidate, run, review = self.built, self.run, self.verdict
        if not (isinstance(candidate, Candidate) and run and run.ok and run.tree == candidate.tree):
            return None
        if not (review and review.verdict == "SHIP"):
            return None
        return Landing(
            commit=candidate.commit,
            tree=candidate.tree,
            parent=candidate.parent,
            target=target,
            submission=self.change.submission.commit,
            ci_command=run.command,
            ci_outcome=run.outcome,
            verdict=review.verdict,
            review_summary=review.summary,
        )


def _result_of(task: asyncio.Task[_T] | None) -> _T | None:
    return task.result() if task and task.done() and not task.exception() else None
