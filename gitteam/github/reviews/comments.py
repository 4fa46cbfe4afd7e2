"""Posts a review as comments on a pull request."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gitteam.github.client import GitHub, GitHubError
from gitteam.github.reviews.own_comments import Thread, finding_record, findings_of
from gitteam.github.reviews.pull_memory import PullMemory
from gitteam.review.base import Finding, Review
from gitteam.review.change.diff import FileChange
from gitteam.review.output.markdown import comment_markdown, join_up_to, review_blocks
from gitteam.text import cost_text, plural

LONGEST_BODY = 65_000
_HOW_TO_REPLY = (
    "To dispute a finding, reply in its thread or comment `/gitteam answer ID TEXT`. With write "
    "access, reply `/gitteam dismiss` or comment `/gitteam dismiss ID` to set it aside."
)
_TOO_LONG = "The rest does not fit in a comment. The workflow run's summary has it."
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { id comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""
_RESOLVE = """
mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { thread { id } }
}"""


@dataclass(frozen=True)
class Comments:
    github: GitHub
    number: int

    @cached_property
    def memory(self) -> PullMemory:
        return PullMemory(self.github, self.number)

    @property
    def earlier(self) -> Review | None:
        """Return the last review that had a verdict, without the findings dismissed since."""
        memory = self.memory.load()
        if not memory.last:
            return None
        review, dismissed = memory.last.review, {each.finding.id for each in memory.dismissed}
        return replace(review, findings=tuple(f for f in review.findings if f.id not in dismissed))

    def publish(self, review: Review, changes: Sequence[FileChange]) -> None:
        line_comments = list(self.github.items(f"pulls/{self.number}/comments"))
        threads = [t for t in self.memory.account.threads(line_comments) if not t.is_dismissed]
        known = (*review.findings, *review.dismissed, *review.fixed, *review.withdrawn)
        current = findings_of(threads, known)
        fresh = [finding for finding in review.findings if finding not in current.values()]
        inline = [*current.values(), *self._post_inline(review, fresh, changes)]
        if review.verdict or review.empty:
            ended = [each for each in threads if current.get(each.id) not in review.findings]
            self._resolve(ended, current, review)
        self._update_summary(review, inline)

    def _post_inline(
        self, review: Review, findings: Sequence[Finding], changes: Sequence[FileChange]
    ) -> list[Finding]:
        """Return the findings that got an inline comment. The summary has the others."""
        positions = {each: found for each in findings if (found := _position(each, changes))}
        comments = []
        for finding, position in positions.items():
            body = finding_record("finding", finding) + comment_markdown(finding)
            comments.append({**position, "body": body})
        if not comments:
            return []
        try:
            self.github.post(
                f"pulls/{self.number}/reviews",
                commit_id=review.commit,
                event="COMMENT",
                body=f"gitteam review: {plural(len(comments), 'new finding')}.",
                comments=comments,
            )
        except GitHubError as error:
            # GitHub cuts large diffs short, so its hunks can differ from git's.
            if error.status != 422:
                raise
            return []
        return list(positions)

    def _resolve(
        self, threads: Sequence[Thread], current: dict[int, Finding], review: Review
    ) -> None:
        for thread in threads:
            finding = current.get(thread.id)
            if finding in review.dismissed:
                # The record stays, so that the dismissal can be read again if the summary is lost.
                start = finding_record("dismissed", thread.finding) + "**Dismissed.**"
            elif finding in review.fixed:
                start = f"**Fixed in {review.commit[:10]}.**"
            else:
                start = "**Withdrawn.**"
            self.github.patch(f"pulls/comments/{thread.id}", body=f"{start}\n\n{thread.text}")
        # The token may lack permission to resolve threads, and the edited comment is enough.
        with suppress(GitHubError):
            self._resolve_threads({thread.id for thread in threads})

    def _resolve_threads(self, comment_ids: set[int]) -> None:
        """Resolve the threads that start with these comments. Only GraphQL can do that."""
        page: dict[str, Any] = {"endCursor": None, "hasNextPage": True}
        while comment_ids and page["hasNextPage"]:
            data = self.github.query_repository(
                _THREADS, number=self.number, after=page["endCursor"]
            )
            threads = data["pullRequest"]["reviewThreads"]
            for thread in threads["nodes"]:
                first_comments = thread["comments"]["nodes"]
                if any(int(each["fullDatabaseId"]) in comment_ids for each in first_comments):
                    self.github.graphql(_RESOLVE, thread=thread["id"])
            page = threads["pageInfo"]

    def _update_summary(self, review: Review, inline: Sequence[Finding]) -> None:
        blocks = list(review_blocks(review, inline))
        cost = cost_text(review.cost_usd, review.unpriced_tokens)
        blocks.insert(1, f"Reviewed {review.commit[:10]} for {cost}.")
        if review.findings:
            blocks.append(_HOW_TO_REPLY)
        record = self.memory.record()
        body = record + join_up_to(blocks, LONGEST_BODY - len(record), _TOO_LONG)
        if summary := self.memory.summary:
            self.github.patch(f"issues/comments/{summary.id}", body=body)
        else:
            self.github.post(f"issues/{self.number}/comments", body=body)


def _position(finding: Finding, changes: Sequence[FileChange]) -> dict[str, Any] | None:
    """Return None for a line outside the diff's hunks: GitHub would refuse the whole review."""
    own = (change for change in changes if change.path == finding.file)
    hunks = (hunk for change in own for hunk in change.hunks(old=finding.removed))
    if not any(finding.line in hunk and finding.end_line in hunk for hunk in hunks):
        return None
    side = "LEFT" if finding.removed else "RIGHT"
    position = {"path": finding.file, "line": finding.end_line, "side": side}
    if finding.end_line > finding.line:
        position |= {"start_line": finding.line, "start_side": side}
    return position
