"""What a reviewer is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal, Protocol, get_args

Verdict = Literal["SHIP", "FIX FIRST", "REWORK"]
Severity = Literal["blocker", "major", "minor"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Best first."""
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""Worst first."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    file: str
    line: int
    """Where the quote starts; 0 for the file as a whole."""
    quote: str
    problem: str
    fix: str
    removed: bool = False
    """The change deleted the quoted code, so `line` counts in the base."""
    suggestion: str | None = None
    """Whole lines to put in place of `line` to `end_line`."""
    reviewers: tuple[str, ...] = ()
    """The roles that found it."""

    @property
    def end_line(self) -> int:
        return self.line + self.quote.strip().count("\n")

    @property
    def place(self) -> str:
        where = f"{self.file}:{self.line}" if self.line else self.file
        return f"{where} (removed)" if self.removed else where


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
    commit: str = ""
    """What was reviewed."""
    empty: bool = False
    """Nothing changed, so no model was asked and there is no verdict."""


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
    left_out: tuple[Skipped, ...] = ()
    """Files that are not in `head` but that a person may think were read: untracked ones."""


class Reviewer(Protocol):
    async def review(self, request: ReviewRequest) -> Review:
        """Any failure gives a review without a verdict."""
