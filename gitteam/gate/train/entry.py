"""One change in the train, with its candidate, CI run and review."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

from gitteam.board.task import Landing
from gitteam.gate.base import BeforeLanding, GateOutcome
from gitteam.gate.candidate import Candidate, Change, MergeProblem
from gitteam.gate.ci import CIRun
from gitteam.review.base import Review
from gitteam.waiting import mark_error_as_seen


@dataclass(frozen=True)
class CIFailed:
    """CI did not pass with only this change on top of the target, which was at `base`."""

    run: CIRun
    base: str


class ReviewNotPassed:
    """The reviewer objected, gave no verdict or has not finished."""


TrainResult = GateOutcome | MergeProblem | CIFailed | ReviewNotPassed
_T = TypeVar("_T")


@dataclass(eq=False)
class TrainEntry:
    change: Change
    before_landing: BeforeLanding
    ask_reviewer: Callable[[], Coroutine[Any, Any, Review]]
    candidate: Candidate | MergeProblem | None = None
    review_task: asyncio.Task[Review] | None = None
    ci_task: asyncio.Task[CIRun] | None = None
    """In a batch, only the last member has one."""
    ci_started: float = 0
    shares_ci: bool = False
    """Its CI run was started for a batch of several changes."""
    must_go_alone: bool = False
    withdrawn: bool = False
    """It is to leave, but has to wait for a landing that is under way."""

    @property
    def task_id(self) -> str:
        return self.change.submission.task_id

    @property
    def review(self) -> Review | None:
        return _result_if_done(self.review_task)

    @property
    def has_ship(self) -> bool:
        return self.review is not None and self.review.verdict == "SHIP"

    @property
    def ci_run(self) -> CIRun | None:
        return _result_if_done(self.ci_task)

    @property
    def is_red(self) -> bool:
        return self.ci_run is not None and not self.ci_run.ok

    @property
    def can_share_ci(self) -> bool:
        return self.has_ship and not self.must_go_alone

    def raise_any_error(self) -> None:
        for task in (self.review_task, self.ci_task):
            if task and task.done() and (error := task.exception()):
                raise error

    def start_review(self) -> asyncio.Task[Review]:
        if not self.review_task:
            self.review_task = asyncio.create_task(self.ask_reviewer())
            self.review_task.add_done_callback(mark_error_as_seen)
        return self.review_task

    def replace_candidate(self, new: Candidate | MergeProblem) -> None:
        """Keep the CI run if the tree is the same."""
        old = self.candidate
        if not (isinstance(old, Candidate) and isinstance(new, Candidate) and old.tree == new.tree):
            self.drop_candidate()
        self.candidate = new

    def drop_candidate(self) -> None:
        if self.ci_task:
            self.ci_task.cancel()
        self.candidate = self.ci_task = None

    def proof(self, target: str, last: "TrainEntry") -> Landing | None:
        """Return a Landing only with SHIP, and green CI on the exact tree of its batch's `last`."""
        candidate, tested, run, review = self.candidate, last.candidate, last.ci_run, self.review
        if not (isinstance(candidate, Candidate) and isinstance(tested, Candidate)):
            return None
        if not (run and run.ok and run.tree == tested.tree):
            return None
        if not (review and review.verdict == "SHIP"):
            return None
        is_last = last is self
        return Landing(
            commit=candidate.commit,
            tree=candidate.tree,
            parent=candidate.parent,
            target=target,
            submission=self.change.submission.commit,
            ci_command=run.command,
            ci_outcome=run.outcome,
            batch_commit="" if is_last else tested.commit,
            batch_tree="" if is_last else tested.tree,
            verdict=review.verdict,
            review_summary=review.summary,
            merged_files=self.change.resolved_files,
            review_commands=review.commands,
        )


def _result_if_done(task: asyncio.Task[_T] | None) -> _T | None:
    return task.result() if task and task.done() and not task.exception() else None
