"""Reviews what changed since the last review of a branch, and carries the other findings over."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gitteam.errors import GitteamError
from gitteam.events import EventLog, Notice
from gitteam.review.base import Review, ReviewRequest
from gitteam.review.change.diff import FileChange
from gitteam.review.change.hidden import without_hidden
from gitteam.review.change.project_rules import ProjectRules
from gitteam.review.change.skipping import changes_to_review, skipped_files
from gitteam.review.memory.plan import ReviewPlan
from gitteam.review.memory.record import LastReview, MemoryStore
from gitteam.review.memory.setup import setup_digest
from gitteam.review.reviewer import AgentReviewer
from gitteam.text import plural


@dataclass(frozen=True)
class RememberingReviewer:
    reviewer: AgentReviewer
    store: MemoryStore
    events: EventLog
    full: bool = False

    async def review(self, request: ReviewRequest) -> Review:
        repo, config = self.reviewer.repo, self.reviewer.config
        rules = self.reviewer.rules_for(request)
        try:
            changes = await asyncio.to_thread(changes_to_review, repo, request, config, rules)
            plan = await asyncio.to_thread(self._plan, request, changes, rules)
        except (GitteamError, OSError) as error:
            return Review(verdict=None, summary=str(error), commit=request.head)
        if plan.basis and not plan.needs_reviewer:
            self.events.emit(Notice(text="The last review still holds. --full reviews it again."))
            skipped = skipped_files(plan.changes) + request.left_out
            fresh = replace(plan.basis.review, findings=(), commit=request.head, skipped=skipped)
        else:
            if plan.basis:
                text = f"{plural(len(plan.edited), 'file')} changed since the last review."
                self.events.emit(Notice(text=text))
            narrowed = await asyncio.to_thread(plan.narrowed_request)
            fresh = await self.reviewer.review_changes(narrowed, changes)
        review = await asyncio.to_thread(plan.combine, fresh)
        remembered = replace(review, summary=fresh.summary)  # What gitteam added goes out of date.
        await asyncio.to_thread(self._remember, request, rules, plan, remembered)
        return review

    def _plan(
        self, request: ReviewRequest, changes: Sequence[FileChange], rules: ProjectRules
    ) -> ReviewPlan:
        repo, memory = self.reviewer.repo, self.store.load()
        changes = without_hidden(changes, self.reviewer.is_hidden)
        last = memory.last
        may_reuse = last and not self.full and last.setup == self._setup(rules, list(last.files))
        return ReviewPlan(repo, request, changes, memory, last if may_reuse else None)

    def _remember(
        self, request: ReviewRequest, rules: ProjectRules, plan: ReviewPlan, review: Review
    ) -> None:
        if not review.verdict:
            return
        last = LastReview(
            setup=self._setup(rules, list(plan.files)),
            base=request.base,
            commit=request.head,
            files=plan.files,
            verdict=review.verdict,
            summary=review.summary,
            findings=tuple(map(plan.places.track, review.findings)),
            weighed=tuple(answer.key for answer in plan.memory.answers),
        )
        self.store.save(replace(plan.memory, last=last))

    def _setup(self, rules: ProjectRules, paths: Sequence[str]) -> str:
        return setup_digest(self.reviewer.config, self.reviewer.roles, rules, paths)
