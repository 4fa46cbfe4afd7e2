"""Implements the part of the Forge protocol that is about issues and who wrote what."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import Comment, Issue
from gitteam.github.access import has_write_access
from gitteam.github.client import GitHub, GitHubError

_EDIT_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } }
}"""


class GitHubIssues:
    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._by_a_writer: dict[str, bool] = {}
        """Whether each comment's author had write access when the comment was first read."""
        self._outdated_labels: set[int] = set()
        """The ids of the labellings that came before an edit. GraphQL's answers are never free."""

    def list_issues(self, labels: Sequence[str]) -> list[Issue]:
        found = self._github.items("issues", labels=",".join(labels), state="open", direction="asc")
        return [issue for issue in map(self._parse_issue, found) if not issue.is_pull]

    def read_issue(self, number: int) -> Issue:
        return self._parse_issue(self._github.get(f"issues/{number}"), number)

    def find_issue(self, number: int) -> Issue | None:
        try:
            return self.read_issue(number)
        except GitHubError as error:
            if error.status in (404, 410):
                return None
            raise

    def get_issue(self, number: int) -> Issue:
        issue = self.read_issue(number)
        if issue.is_pull:
            raise GitteamError(f"#{number} is a pull request.", "Give the number of an issue.")
        if issue.state == "moved":
            raise GitteamError(
                f"#{number} has moved to {issue.url}.", "Pass its text with --goal-file."
            )
        return replace(issue, comments=tuple(self.list_issue_comments(number)))

    def list_issue_comments(self, number: int) -> list[Comment]:
        writers: dict[str, bool] = {}
        return [
            Comment(
                login_of(each["user"]),
                unix_lines(each["body"] or ""),
                self._is_by_a_writer(f"comment/{each['id']}", each["user"], writers),
            )
            for each in self._github.items(f"issues/{number}/comments")
        ]

    def post_comment(self, number: int, text: str) -> None:
        self._github.post(f"issues/{number}/comments", body=text)

    def is_endorsed(self, issue: Issue, label: str) -> bool:
        if has_write_access(self._github, issue.author):
            return True
        try:
            events = list(self._github.items(f"issues/{issue.number}/events"))
        except GitHubError as error:
            if not error.is_refusal:
                raise
            # On a server that keeps no history, the label and the task's approval have to do.
            return error.status == 404
        # An issue template lets anyone put a label on, and an author can edit at any time.
        labelling = None
        for event in events:
            if event["event"] == "labeled" and event["label"]["name"].lower() == label.lower():
                labelling = event
            elif event["event"] == "renamed" and not self._actor_may_write(event):
                labelling = None
        if not labelling or labelling["id"] in self._outdated_labels:
            return False
        if not self._actor_may_write(labelling):
            return False
        if self._may_be_edited_since(issue.number, labelling["created_at"]):
            self._outdated_labels.add(labelling["id"])
            return False
        return True

    def _may_be_edited_since(self, number: int, time: str) -> bool:
        try:
            found = self._github.query_repository(_EDIT_QUERY, number=number)
            return (found["issue"]["lastEditedAt"] or "") >= time
        except (GitHubError, LookupError, TypeError) as error:
            if isinstance(error, GitHubError) and error.retry_after is not None:
                raise
        # Without GraphQL there is only the time of the last change of any kind, even a comment.
        updated = self._github.get(f"issues/{number}").get("updated_at")
        return not updated or updated > time

    def _actor_may_write(self, event: dict[str, Any]) -> bool:
        return has_write_access(self._github, login_of(event["actor"]))

    def _is_by_a_writer(
        self, comment_id: str, user: dict[str, Any] | None, writers: dict[str, bool]
    ) -> bool:
        """`writers` holds the answers for one list, so that each author is asked about once."""
        if comment_id not in self._by_a_writer:
            if (login := login_of(user)) not in writers:
                is_bot = (user or {}).get("type") == "Bot"
                writers[login] = not is_bot and has_write_access(self._github, login)
            self._by_a_writer[comment_id] = writers[login]
        return self._by_a_writer[comment_id]

    def _parse_issue(self, data: dict[str, Any], number: int | None = None) -> Issue:
        is_here = data["repository_url"].lower().endswith(f"/{self._github.repository.lower()}")
        return Issue(
            number=number or data["number"],
            title=data["title"],
            body=unix_lines(data["body"] or ""),
            url=data["html_url"],
            author=login_of(data.get("user")),
            state=data["state"] if is_here else "moved",
            labels=tuple(label["name"] for label in data["labels"]),
            is_pull="pull_request" in data,
            has_comments=data.get("comments") != 0,
        )


def login_of(user: dict[str, Any] | None) -> str:
    """GitHub gives no user for a deleted account."""
    return user["login"] if user else "ghost"


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n")
