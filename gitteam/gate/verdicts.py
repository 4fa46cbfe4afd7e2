"""Asks for a submission's verdict once, and stores it for the task's next round."""

import asyncio
import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gitteam.errors import Damaged, GitteamError
from gitteam.events import EventLog, ReviewFinished, ReviewStarted
from gitteam.gate.base import Submission
from gitteam.gate.candidate import Change
from gitteam.git.repo import Repo
from gitteam.records import has_shape, read_record
from gitteam.review.base import Review, Reviewer, ReviewRequest
from gitteam.review.memory.resolution import narrowed_after_conflict
from gitteam.review.output.text import finding_text, from_json, to_json
from gitteam.storage import write_json
from gitteam.text import one_line

VERSION = 1
_MERGED_BY_CODE = (
    "No author resolved this conflict: gitteam kept the lines that each side inserted, the "
    "target's first, and had set-up write any lock file again from the target's version."
)
_MERGE_REJECTED = (
    "gitteam's own merge of this change with the target was rejected, so check that the author's "
    "resolution does better. That review said:"
)


@dataclass(frozen=True)
class Verdicts:
    repo: Repo
    folder: Path
    reviewer: Reviewer
    events: EventLog

    async def review(self, change: Change, notes: tuple[str, ...]) -> Review:
        """Judge a submission, or code's merge of one that has SHIP. Each is stored apart."""
        submission = change.submission
        record = self._read(self._path(submission.task_id))
        earlier = from_json(record["review"]) if "review" in record else None
        path = self._path(submission.task_id, is_merge=bool(change.resolution))
        review = self._stored(path, change)
        if not review:
            if objection := record.get("merge_objection"):
                notes = (*notes, f"{_MERGE_REJECTED}\n{objection}")
            request = _request(change, notes, earlier, record.get("ci_report", ""))
            # A new brief bears on all of the change.
            if earlier and record.get("brief") == _brief_key(submission):
                request = await asyncio.to_thread(
                    narrowed_after_conflict, self.repo, request, earlier, record["base"]
                )
            review = await self._ask(request)
            if earlier and request.patches and not change.resolution:
                # The verdict rests on the earlier review too, so the proof keeps what that ran.
                review = replace(review, commands=earlier.commands + review.commands)
            if review.verdict:
                self._store(path, change, review)
            if change.resolution and review.verdict not in ("SHIP", None):
                said = [review.summary, *map(finding_text, review.findings)]
                self._add(submission.task_id, merge_objection="\n".join(said))
        if change.resolution and earlier and review.verdict == "SHIP":
            return _with_confirmation(earlier, review)
        return review

    def save_ci_report(self, task_id: str, report: str) -> None:
        self._add(task_id, ci_report=report)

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

    def _stored(self, path: Path, change: Change) -> Review | None:
        record = self._read(path)
        review = from_json(record["review"]) if "review" in record else None
        return review if review and record["subject"] == _review_key(change, review) else None

    def _store(self, path: Path, change: Change, review: Review) -> None:
        record = {
            "version": VERSION,
            "subject": _review_key(change, review),
            "base": change.fork,
            "brief": _brief_key(change.submission),
            "review": to_json(replace(review, commit=change.commit)),
        }
        write_json(path, record)

    def _add(self, task_id: str, **fields: str) -> None:
        """Keep these for the task's next review."""
        path = self._path(task_id)
        write_json(path, {**self._read(path), **fields})

    def _path(self, task_id: str, *, is_merge: bool = False) -> Path:
        suffix = "+merge.json" if is_merge else ".json"
        return self.folder / (quote(task_id, safe="") + suffix)

    def _read(self, path: Path) -> dict[str, Any]:
        with suppress(Damaged):  # The review is then done again.
            return read_verdict(path)
        return {"version": VERSION}


def read_verdict(path: Path) -> dict[str, Any]:
    record = read_record(path, VERSION, {}) or {"version": VERSION}
    whole = isinstance(record.get("ci_report", ""), str)
    if "review" in record:
        whole = whole and has_shape(record, {"subject": str}) and _is_review(record["review"])
    if "brief" in record:
        whole = whole and has_shape(record, {"base": str})
    if not whole:
        raise Damaged(f"{path} is damaged.")
    return record


def _is_review(stored: Any) -> bool:
    try:
        review = from_json(stored)
    except (GitteamError, LookupError, TypeError, ValueError):
        return False
    return review.verdict in ("SHIP", "FIX FIRST", "REWORK")


def _request(
    change: Change, notes: tuple[str, ...], earlier: Review | None, ci_report: str
) -> ReviewRequest:
    submission = change.submission
    return ReviewRequest(
        base=change.fork,
        head=change.commit,
        task_id=submission.task_id,
        title=submission.title,
        body=submission.body,
        acceptance=submission.acceptance,
        lenses=submission.lenses,
        author_summary=submission.message,
        author_answer=submission.answer,
        remarks=submission.remarks,
        notes=(*notes, _MERGED_BY_CODE) if change.resolution else notes,
        ci_report=ci_report,
        earlier=earlier,
    )


def _with_confirmation(review: Review, of_merge: Review) -> Review:
    """Join the SHIP of a submission and that of its merge, so that the proof holds both."""
    return replace(
        review,
        summary=f"{review.summary}\nOn the merge with the target: {of_merge.summary}",
        skipped=tuple(dict.fromkeys(review.skipped + of_merge.skipped)),
        commands=review.commands + of_merge.commands,
    )


def _review_key(change: Change, review: Review) -> str:
    """Hash what was reviewed. After an objection that includes what the author says to it."""
    submission = change.submission
    answer = "" if review.verdict == "SHIP" else submission.message + submission.answer
    # The same merge on a later tip is not reviewed again.
    base = change.resolution.digest if change.resolution else change.fork
    said = (remark.id for remark in submission.remarks)
    return _hash(base, submission.commit, _task_text(submission), answer, *said)


def _brief_key(submission: Submission) -> str:
    return _hash(_task_text(submission), *(remark.id for remark in submission.remarks))


def _task_text(submission: Submission) -> tuple[object, ...]:
    return (submission.title, submission.body, submission.acceptance, *submission.lenses)


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
