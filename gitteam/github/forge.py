"""Implements the Forge protocol for GitHub."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import PullCheck, PullComment, PullRequest
from gitteam.github import checks
from gitteam.github.client import GitHub, GitHubError
from gitteam.github.issues import GitHubIssues, login_of, unix_lines

_QUEUE_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { isInMergeQueue } }
}"""


class GitHubForge(GitHubIssues):
    name = "GitHub"

    def __init__(self, github: GitHub) -> None:
        super().__init__(github)
        self.unreadable: set[str] = set()

    def without_waiting(self) -> "GitHubForge":
        return GitHubForge(replace(self._github, waits_for_rate_limit=False))

    def check_token(self, needed_by: str) -> None:
        """Make one request, so that a bad token is found before any model is called."""
        if not self._github.token:
            raise GitteamError(
                f"{needed_by} needs a GitHub token.", "Set GITHUB_TOKEN, or run `gh auth login`."
            )
        self._github.get("pulls", per_page=1)

    def find_pulls(self, branch: str) -> list[PullRequest]:
        owner = self._github.repository.partition("/")[0]
        return list(map(_parse, self._github.items("pulls", head=f"{owner}:{branch}", state="all")))

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest:
        return _parse(self._github.post("pulls", head=branch, base=target, title=title, body=body))

    def update_pull(self, number: int, title: str, body: str, base: str | None) -> PullRequest:
        moved = {"base": base} if base else {}
        return _parse(self._github.patch(f"pulls/{number}", title=title, body=body, **moved))

    def get_pull(self, number: int) -> PullRequest:
        return _parse(self._github.get(f"pulls/{number}"))

    def is_queued(self, number: int) -> bool:
        try:
            found = self._github.query_repository(_QUEUE_QUERY, number=number)
            return bool(found["pullRequest"]["isInMergeQueue"])
        except (GitHubError, LookupError, TypeError):
            return False  # An older server cannot say. It refuses a push to a queued branch.

    def list_comments(self, number: int) -> list[PullComment]:
        comments = []
        writers: dict[str, bool] = {}
        for kind, each in self._written_on(number):
            user, comment_id = each.get("user"), f"{kind}/{each['id']}"
            comment = PullComment(
                login_of(user),
                unix_lines(each["body"]),
                self._is_by_a_writer(comment_id, user, writers),
                number=number,
                id=comment_id,
                thread=(each.get("in_reply_to_id") or each["id"]) if kind == "line" else None,
                path=each.get("path") or "",
                line=each.get("line") or each.get("original_line"),
            )
            comments.append(comment)
        return comments

    def post_reply(self, comment: PullComment, text: str) -> None:
        path = f"issues/{comment.number}/comments"
        if comment.thread:
            path = f"pulls/{comment.number}/comments/{comment.thread}/replies"
        self._github.post(path, body=text)

    def list_checks(self, commit: str) -> list[PullCheck]:
        return checks.list_checks(self._github, commit, self.unreadable)

    def read_log(self, check: PullCheck) -> str:
        return checks.read_log(self._github, check)

    def _written_on(self, number: int) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield what has a text, but for reviews that approve, are dismissed or are unsent."""
        lists = {
            "review": f"pulls/{number}/reviews",
            "line": f"pulls/{number}/comments",
            "comment": f"issues/{number}/comments",
        }
        unsent = set()
        for kind, path in lists.items():
            for each in self._github.items(path):
                if kind == "review" and each["state"] == "PENDING":
                    unsent.add(each["id"])
                asks = kind != "review" or each["state"] in ("COMMENTED", "CHANGES_REQUESTED")
                is_sent = each.get("pull_request_review_id") not in unsent
                if asks and is_sent and (each.get("body") or "").strip():
                    yield kind, each


def _parse(data: dict[str, Any]) -> PullRequest:
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        head=data["head"]["sha"],
        head_ref=f"pull/{data['number']}/head",
        state="merged" if data["merged_at"] else data["state"],
        branch=data["head"]["ref"],
        base=data["base"]["ref"],
        has_conflict=data.get("mergeable") is False,
    )
