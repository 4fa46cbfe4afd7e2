"""Asks for a submission's verdict once, and stores it for the task's next round."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gitteam.errors import Damaged, GitteamError
from gitteam.events import EventLog, ReviewFinished, ReviewStarted
from gitteam.gate.candidate import Change
from gitteam.records import has_shape, read_record
from gitteam.review.base import Review, Reviewer, ReviewRequest
from gitteam.review.output.text import from_json, to_json
from gitteam.storage import write_json
from gitteam.text import one_line

VERSION = 1


@dataclass(frozen=True)
class Verdicts:
    folder: Path
    reviewer: Reviewer
    events: EventLog

    async def review(self, change: Change, notes: tuple[str, ...]) -> Review:
        submission = change.submission
        record = self._read(submission.task_id)
        earlier = from_json(record["review"]) if "review" in record else None
        if earlier and record["subject"] == _review_key(change, earlier):
            return earlier
        request = ReviewRequest(
            base=change.fork,
            head=submission.commit,
            task_id=submission.task_id,
            title=submission.title,
            body=submission.body,
            acceptance=submission.acceptance,
            lenses=submission.lenses,
            author_summary=submission.message,
            author_answer=submission.answer,
            remarks=submission.remarks,
            notes=notes,
            ci_report=record.get("ci_report", ""),
            earlier=earlier,
        )
        review = await self._ask(request)
        if review.verdict:
            record = {"subject": _review_key(change, review), "review": to_json(review)}
            write_json(self._path(submission.task_id), {"version": VERSION, **record})
        return review

    def save_ci_report(self, task_id: str, report: str) -> None:
        write_json(self._path(task_id), {**self._read(task_id), "ci_report": report})

    def warn_of_unreviewed(self, task_id: str, review: Review) -> None:
        if review.skipped:
            files = (f"{one_line(each.file, 1000)} ({each.reason})" for each in review.skipped)
            self.events.warn(f"Passed the gate without review: {', '.join(files)}.", task_id)

    async def _ask(self, request: ReviewRequest) -> Review:
        self.events.emit(ReviewStarted(task_id=request.task_id, commit=request.head))
        review = Review(verdict=None, summary="The review was stopped.")
        try:
            review = await self.reviewer.review(request)
            if review.verdict == "SHIP" and any(f.severity == "blocker" for f in review.findings):
                review = replace(review, verdict="FIX FIRST")
            return review
        finally:
            finished = ReviewFinished(
                task_id=request.task_id,
                commit=request.head,
                verdict=review.verdict,
                summary=review.summary,
                findings=to_json(review)["findings"],
                commands=list(review.commands),
            )
            self.events.emit(finished)

    def _path(self, task_id: str) -> Path:
        return self.folder / f"{quote(task_id, safe='')}.json"

    def _read(self, task_id: str) -> dict[str, Any]:
        with suppress(Damaged):  # The review is then done again.
            return read_verdict(self._path(task_id))
        return {"version": VERSION}


def read_verdict(path: Path) -> dict[str, Any]:
    record = read_record(path, VERSION, {}) or {"version": VERSION}
    whole = isinstance(record.get("ci_report", ""), str)
    if "review" in record:
        whole = whole and has_shape(record, {"subject": str}) and _is_review(record["review"])
    if not whole:
        raise Damaged(f"{path} is damaged.")
    return record


def _is_review(stored: Any) -> bool:
    try:
        review = from_json(stored)
    except (GitteamError, LookupError, TypeError, ValueError):
        return False
    return review.verdict in ("SHIP", "FIX FIRST", "REWORK")


def _review_key(change: Change, review: Review) -> str:
    """Hash what was reviewed. After an objection that includes what the author says to it."""
    submission = change.submission
    answer = "" if review.verdict == "SHIP" else submission.message + submission.answer
    task = (submission.title, submission.body, submission.acceptance, *submission.lenses)
    said = (remark.id for remark in submission.remarks)
    subject = json.dumps([change.fork, submission.commit, task, answer, *said])
    return hashlib.sha256(subject.encode()).hexdigest()
