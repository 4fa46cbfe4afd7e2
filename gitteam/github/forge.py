"""Implements the Forge protocol for GitHub."""

from typing import Any
from urllib.parse import quote

from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import Comment, Issue, PullRequest
from gitteam.github.client import GitHub, GitHubError


class GitHubForge:
    name = "GitHub"

    def __init__(self, github: GitHub) -> None:
        self._github = github

    def check_token(self) -> None:
        """Make one request, so that a bad token is found before any model is called."""
        if not self._github.token:
            raise GitteamError(
                'land = "pr" needs a GitHub token.', "Set GITHUB_TOKEN, or run `gh auth login`."
            )
        self._github.get("pulls", per_page=1)

    def find_pulls(self, branch: str) -> list[PullRequest]:
        owner = self._github.repository.partition("/")[0]
        return list(map(_parse, self._github.items("pulls", head=f"{owner}:{branch}", state="all")))

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest:
        return _parse(self._github.post("pulls", head=branch, base=target, title=title, body=body))

    def update_pull(self, number: int, title: str, body: str) -> PullRequest:
        return _parse(self._github.patch(f"pulls/{number}", title=title, body=body))

    def get_pull(self, number: int) -> PullRequest:
        return _parse(self._github.get(f"pulls/{number}"))

    def get_issue(self, number: int) -> Issue:
        issue = self._github.get(f"issues/{number}")
        if "pull_request" in issue:
            raise GitteamError(f"#{number} is a pull request.", "Give the number of an issue.")
        if not issue["repository_url"].lower().endswith(f"/{self._github.repository.lower()}"):
            raise GitteamError(
                f"#{number} has moved to {issue['html_url']}.", "Pass its text with --goal-file."
            )
        written = [
            ((each["user"] or {}).get("login", "ghost"), each["body"] or "")
            for each in self._github.items(f"issues/{number}/comments")
        ]
        writers = set(filter(self._has_write_access, {login for login, _ in written}))
        comments = (Comment(login, _unix_lines(text), login in writers) for login, text in written)
        return Issue(number, issue["title"], _unix_lines(issue["body"] or ""), tuple(comments))

    def _has_write_access(self, login: str) -> bool:
        """Ask GitHub. A comment's `author_association` would not do: a member may only read."""
        try:
            answer = self._github.get(f"collaborators/{quote(login, safe='')}/permission")
        except GitHubError as error:
            if error.status in (401, 403, 404):  # The token may not ask, or it is no account.
                return False
            raise
        return answer["permission"] in ("admin", "write")


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n")


def _parse(data: dict[str, Any]) -> PullRequest:
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        head=data["head"]["sha"],
        head_ref=f"pull/{data['number']}/head",
        state="merged" if data["merged_at"] else data["state"],
    )
