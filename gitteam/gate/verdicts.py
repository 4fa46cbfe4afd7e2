"""Asking for a submission's verdict once, and keeping it for the task's next round."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gitteam.events import EventLog, ReviewFinished, ReviewStarted
from gitteam.gate.candidate import Change
from gitteam.review.base import Review, Reviewer, ReviewRequest
from gitteam.review.output.text import from_json, to_json
from gitteam.storage import check_version, write_json

VERSION = 1


class Verdicts:
    def __init__(self, folder: Path, reviewer: Reviewer, events: EventLog) -> None:
        self._folder = folder
        self._reviewer = reviewer
        self._events = events

    async def review(self, change: Change, notes: tuple[str, ...]) -> Review:
        submission = change.submission
        record = self._read(submission.task_id)
        earlier = from_json(record["review"]) if "review" in record else None
        if earlier and record["subject"] == _subject(change, earlier):
            return earlier
        review = await self._ask(
            ReviewRequest(
                base=change.fork,
                head=submission.commit,
                task_id=submission.task_id,
                title=submission.title,
                body=submission.body,
                acceptance=submission.acceptance,
                author_summary=submission.message,
                notes=notes,
                ci_report=record.get("ci_report", ""),
                earlier=earlier,
            )
        )
        if review.verdict:
            self._write(
                submission.task_id, subject=_subject(change, review), review=to_json(review)
            )
        return review

    def keep_ci_report(self, task_id: str, report: str) -> None:
        self._write(task_id, **{**self._read(task_id), "ci_report": report})

    async def _ask(self, request: ReviewRequest) -> Review:
        self._events.emit(ReviewStarted(task_id=request.task_id, commit=request.head))
        review = Review(verdict=None, summary="The review was stopped.")
        try:
            review = await self._reviewer.review(request)
            if review.verdict == "SHIP" and any(f.severity == "blocker" for f in review.findings):
                review = replace(review, verdict="FIX FIRST")
            return review
        finally:
            self._events.emit(
                ReviewFinished(
                    task_id=request.task_id,
                    commit=request.head,
                    verdict=review.verdict,
                    summary=review.summary,
                    findings=to_json(review)["findings"],
                )
            )

    def _path(self, task_id: str) -> Path:
        return self._folder / f"{quote(task_id, safe='')}.json"

    def _read(self, task_id: str) -> dict[str, Any]:
        path = self._path(task_id)
        try:
            record: dict[str, Any] = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        check_version(record.get("version"), VERSION, str(path))
        return record

    def _write(self, task_id: str, **record: Any) -> None:
        write_json(self._path(task_id), {"version": VERSION, **record})


def _subject(change: Change, review: Review) -> str:
    """What a verdict is about. An author may answer an objection in words, so those count too."""
    submission = change.submission
    answer = "" if review.verdict == "SHIP" else submission.message
    task = (submission.title, submission.body, submission.acceptance)
    subject = json.dumps([change.fork, submission.commit, task, answer])
    return hashlib.sha256(subject.encode()).hexdigest()
