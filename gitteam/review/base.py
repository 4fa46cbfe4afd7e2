"""Defines the request that a reviewer gets and the review that it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, get_args

from gitteam.board.remarks import Remark

Verdict = Literal["SHIP", "FIX FIRST", "REWORK"]
Severity = Literal["blocker", "major", "minor"]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # The best comes first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # The worst comes first.


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str = ""
    """This stays the same while the quoted code only moves."""
    severity: Severity
    file: str
    line: int
    """The quote starts on this line. It is 0 for a finding about the whole file."""
    quote: str
    problem: str
    fix: str
    removed: bool = False
    """The change deleted the quoted code, so `line` refers to the old version of the file."""
    suggestion: str | None = None
    """This text is proposed in place of the lines from `line` to `end_line`."""
    reviewers: tuple[str, ...] = ()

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
    """Explains the verdict, or why there is none."""
    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    cost_usd: float = 0
    unpriced_tokens: int = 0
    """What models with no known price used, which `cost_usd` leaves out."""
    commit: str = ""
    empty: bool = False
    """Nothing changed, so no model was asked and there is no verdict."""
    dismissed: tuple[Finding, ...] = ()
    """A person set these aside, so they do not count towards the verdict."""
    fixed: tuple[Finding, ...] = ()
    """The last review had these, and their code has changed since."""
    withdrawn: tuple[Finding, ...] = ()
    """The last review had these, and they were dropped although their code is still there."""
    commands: tuple[str, ...] = ()
    """Each line says what the gate's reviewer ran, where, and how it ended."""


@dataclass(frozen=True, kw_only=True)
class ReviewRequest:
    base: str
    """This is the merge base, so the change is exactly `base..head`."""
    head: str
    paths: tuple[str, ...] = ()
    task_id: str | None = None
    title: str = ""
    body: str = ""
    acceptance: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    """What the person has said that bears on the task."""
    lenses: tuple[str, ...] = ()
    """These review the change as well as the configured panel."""
    author_summary: str = ""
    issues: str = ""
    """The text of the issues that the change says it addresses."""
    author_answer: str = ""
    """The author's reply to the earlier review, which may dispute a finding."""
    notes: tuple[str, ...] = ()
    """Lists what gitteam itself noticed, such as edits outside the task's scope."""
    ci_report: str = ""
    earlier: Review | None = None
    carried: tuple[Finding, ...] = ()
    """These earlier findings stand unless the reviewer withdraws them."""
    dismissed: tuple[Finding, ...] = ()
    patches: Mapping[str, str] = field(default_factory=dict)
    """Each is shown in place of that file's diff. It is empty if all of that was read before."""
    left_out: tuple[Skipped, ...] = ()
    """Lists untracked files, which a person might otherwise think were reviewed."""


class Reviewer(Protocol):
    async def review(self, request: ReviewRequest) -> Review:
        """Review a change. A failure is not raised: it gives a review without a verdict."""
