"""Posts a review as comments on a pull request, and reads earlier reviews back from them.

Each comment starts with a hidden record. Only the start is read, since quoted text could forge one.
"""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gitteam.github.client import GitHub, GitHubError
from gitteam.review.base import Finding, Review
from gitteam.review.diff import FileChange
from gitteam.review.output.markdown import comment_markdown, finding_line, join_up_to, review_blocks
from gitteam.review.output.text import from_json, to_json
from gitteam.review.panel import match_findings
from gitteam.text import plural

LONGEST_BODY = 65_000
_LONGEST_RECORD = 20_000
_RECORD = re.compile(r"<!-- gitteam:(\w+) ([\w+/=]+) -->\n")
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
class _Comment:
    id: int
    text: str
    review: Review


@dataclass(frozen=True)
class Comments:
    github: GitHub
    number: int

    @property
    def earlier(self) -> Review | None:
        """Return the last review that had a verdict."""
        return self._summary.review if self._summary and self._summary.review.verdict else None

    def publish(self, review: Review, changes: Sequence[FileChange]) -> None:
        open_comments = list(self._own_comments(f"pulls/{self.number}/comments", "finding"))
        posted = [comment.review.findings[0] for comment in open_comments]
        repeats = match_findings(posted, review.findings)
        fresh = [finding for finding in review.findings if finding not in repeats.values()]
        inline = [*repeats.values(), *self._post_inline(review, fresh, changes)]
        resolved = _resolved_findings(posted, review)
        outdated = [each for each in open_comments if each.review.findings[0] in resolved]
        self._resolve(outdated, review)
        self._update_summary(review, inline)

    def _post_inline(
        self, review: Review, findings: Sequence[Finding], changes: Sequence[FileChange]
    ) -> list[Finding]:
        """Return the findings that got an inline comment. The summary has the others."""
        positions = {each: found for each in findings if (found := _position(each, changes))}
        comments = []
        for finding, position in positions.items():
            record = _hidden_record("finding", replace(review, findings=(finding,), summary=""))
            comments.append({**position, "body": record + comment_markdown(finding)})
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

    def _resolve(self, comments: Sequence[_Comment], review: Review) -> None:
        for comment in comments:
            body = f"**{_resolution(self.earlier or comment.review, review)}.**\n\n{comment.text}"
            self.github.patch(f"pulls/comments/{comment.id}", body=body)
        # The token may lack permission to resolve threads, and the edited comment is enough.
        with suppress(GitHubError):
            self._resolve_threads({comment.id for comment in comments})

    def _resolve_threads(self, comment_ids: set[int]) -> None:
        """Resolve the threads that start with these comments. Only GraphQL can do that."""
        owner, name = self.github.repository.split("/")
        pull = {"owner": owner, "name": name, "number": self.number}
        page: dict[str, Any] = {"endCursor": None, "hasNextPage": True}
        while comment_ids and page["hasNextPage"]:
            data = self.github.graphql(_THREADS, **pull, after=page["endCursor"])
            threads = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in threads["nodes"]:
                first_comments = thread["comments"]["nodes"]
                if any(int(each["fullDatabaseId"]) in comment_ids for each in first_comments):
                    self.github.graphql(_RESOLVE, thread=thread["id"])
            page = threads["pageInfo"]

    def _update_summary(self, review: Review, inline: Sequence[Finding]) -> None:
        earlier = self.earlier
        blocks = list(review_blocks(review, inline))
        blocks.insert(1, f"Reviewed {review.commit[:10]} for ${review.cost_usd:.2f}.")
        if earlier and (resolved := _resolved_findings(earlier.findings, review)):
            blocks.append(f"### {_resolution(earlier, review)}")
            blocks += [f"- {finding_line(finding)}" for finding in resolved]
        record = _hidden_record("summary", review if review.verdict else earlier or review)
        body = record + join_up_to(blocks, LONGEST_BODY - len(record), _TOO_LONG)
        if self._summary:
            self.github.patch(f"issues/comments/{self._summary.id}", body=body)
        else:
            self.github.post(f"issues/{self.number}/comments", body=body)

    @cached_property
    def _summary(self) -> _Comment | None:
        return next(self._own_comments(f"issues/{self.number}/comments", "summary"), None)

    def _own_comments(self, path: str, kind: str) -> Iterator[_Comment]:
        for comment in self.github.items(path):
            found = _RECORD.match(comment["body"])
            if found and found[1] == kind and self._is_own(comment["user"] or {}):
                # People with write access can edit any comment.
                with suppress(ValueError, zlib.error):
                    review = from_json(json.loads(zlib.decompress(base64.b64decode(found[2]))))
                    yield _Comment(comment["id"], comment["body"][found.end() :], review)

    def _is_own(self, user: dict[str, Any]) -> bool:
        if self._login:
            return user.get("login") == self._login
        return user.get("type") == "Bot"

    @cached_property
    def _login(self) -> str | None:
        """Return None for the token of a workflow or an app, which may not ask who it is."""
        with suppress(GitHubError):
            return str(self.github.get("/user")["login"])
        return None


def _hidden_record(kind: str, review: Review) -> str:
    """Encode the review in an HTML comment, with as many of the worst findings as fit."""
    findings = [
        replace(each, quote=each.quote[:2000], problem=each.problem[:2000], fix="", suggestion=None)
        for each in review.findings
    ]
    while True:
        brief = replace(review, summary=review.summary[:2000], findings=tuple(findings), skipped=())
        packed = base64.b64encode(zlib.compress(json.dumps(to_json(brief)).encode())).decode()
        if len(packed) <= _LONGEST_RECORD or len(findings) <= 1:
            return f"<!-- gitteam:{kind} {packed} -->\n"
        del findings[len(findings) // 2 :]


def _resolved_findings(earlier: Iterable[Finding], review: Review) -> list[Finding]:
    """List the findings that a finished review no longer reports in files that it read."""
    unread = {skipped.file for skipped in review.skipped}
    checked = [each for each in earlier if each.file not in unread]
    remaining = match_findings(checked, review.findings)
    return [each for each in checked if each not in remaining and (review.verdict or review.empty)]


def _resolution(earlier: Review, review: Review) -> str:
    return "Withdrawn" if earlier.commit == review.commit else f"Fixed in {review.commit[:10]}"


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
