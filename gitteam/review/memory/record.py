"""Defines what is remembered of a branch's reviews, wherever that is kept."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

from pydantic import TypeAdapter

from gitteam.review.base import Finding, Review, Verdict
from gitteam.review.ids import digest

VERSION = 1
MAX_DISMISSED = 500
MAX_ANSWERS = 200


@dataclass(frozen=True)
class Tracked:
    finding: Finding
    surroundings: str = ""
    """A digest of the code around the finding, which tells whether that was edited since."""


@dataclass(frozen=True, kw_only=True)
class FindingAnswer:
    """What a person says to a finding."""

    finding_id: str
    text: str
    author: str
    can_write: bool

    @property
    def key(self) -> str:
        return digest(self.finding_id, self.author, self.text)


@dataclass(frozen=True, kw_only=True)
class LastReview:
    """The last review that had a verdict, with the findings that it carried over."""

    setup: str
    """A digest of the reviewer's models, roles and rules."""
    base: str
    commit: str
    files: dict[str, str]
    """Maps each changed file to a digest of its diff."""
    verdict: Verdict
    summary: str
    findings: tuple[Tracked, ...]
    weighed: tuple[str, ...]
    """The keys of the answers that the reviewer has seen."""

    @property
    def review(self) -> Review:
        findings = tuple(each.finding for each in self.findings)
        return Review(
            verdict=self.verdict, summary=self.summary, findings=findings, commit=self.commit
        )


@dataclass(frozen=True, kw_only=True)
class ReviewMemory:
    last: LastReview | None = None
    dismissed: tuple[Tracked, ...] = ()
    answers: tuple[FindingAnswer, ...] = ()

    def with_dismissed(self, tracked: Tracked) -> "ReviewMemory":
        if any(each.finding.id == tracked.finding.id for each in self.dismissed):
            return self
        return replace(self, dismissed=(*self.dismissed, tracked)[-MAX_DISMISSED:])

    def without_dismissed(self, finding_id: str) -> "ReviewMemory":
        kept = tuple(each for each in self.dismissed if each.finding.id != finding_id)
        return replace(self, dismissed=kept)

    def with_answer(self, answer: FindingAnswer) -> "ReviewMemory":
        if answer in self.answers:
            return self
        return replace(self, answers=(*self.answers, answer)[-MAX_ANSWERS:])


class MemoryStore(Protocol):
    def load(self) -> ReviewMemory:
        """Return an empty memory if there is none, or if it cannot be read or trusted."""

    def save(self, memory: ReviewMemory) -> None: ...


def memory_from(data: Any) -> ReviewMemory:
    """Check stored JSON. Raise ValueError if it is not a memory."""
    return TypeAdapter(ReviewMemory).validate_python(data)
