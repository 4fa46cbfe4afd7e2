"""What a reviewer is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal, Protocol

Verdict = Literal["SHIP", "FIX FIRST", "REWORK"]
Severity = Literal["blocker", "major", "minor"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    file: str
    line: int
    quote: str
    problem: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class Skipped:
    file: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Review:
    verdict: Verdict | None
    summary: str
    """With no verdict: why there is none."""
    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    cost_usd: float = 0


@dataclass(frozen=True, kw_only=True)
class ReviewRequest:
    base: str
    """The merge base: the change is exactly `base..head`."""
    head: str
    paths: tuple[str, ...] = ()
    task_id: str | None = None
    title: str = ""
    body: str = ""
    acceptance: tuple[str, ...] = ()
    author_summary: str = ""
    notes: tuple[str, ...] = ()
    """Facts that code established, such as edits outside the expected scope."""
    ci_report: str = ""
    earlier: Review | None = None


class Reviewer(Protocol):
    async def review(self, request: ReviewRequest) -> Review:
        """Any failure gives a review without a verdict."""
