"""Bugs to patch into a forked gitteam, to show that the checks can fail. Each needs a fault."""

from dataclasses import replace
from typing import Any

from gitteam.agent.transcript import Transcript
from gitteam.review.reviewer import AgentReviewer
from gitteam.workspace.history import WorktreeHistory


def forget_unsaved_work() -> None:
    """A resumed task gets a clean worktree, although the old one holds unsaved work."""
    begin = WorktreeHistory.begin

    def begin_clean(history: WorktreeHistory, *args: Any, **options: Any) -> Any:
        history._slot.update(unsaved=False, spoiled=True)
        return begin(history, *args, **options)

    WorktreeHistory.begin = begin_clean


def ship_on_error() -> None:
    """A review that ends in an error counts as SHIP."""
    review = AgentReviewer.review

    async def review_or_ship(reviewer: AgentReviewer, request: Any) -> Any:
        result = await review(reviewer, request)
        return replace(result, verdict=result.verdict or "SHIP")

    AgentReviewer.review = review_or_ship


def forget_delivered_mail() -> None:
    """A resumed conversation does not know which messages it already holds."""
    load = Transcript.load

    def load_and_forget(*args: Any) -> Transcript:
        transcript = load(*args)
        transcript.note_ids.clear()
        return transcript

    Transcript.load = load_and_forget


BUGS = {bug.__name__: bug for bug in (forget_unsaved_work, ship_on_error, forget_delivered_mail)}
