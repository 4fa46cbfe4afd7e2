"""Implements the Forge protocol for GitHub."""

from typing import Any

from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import PullRequest
from gitteam.github.client import GitHub


class GitHubForge:
    name = "GitHub"

    def __init__(self, github: GitHub) -> None:
        """Make one request, so that a bad token is found before any model is called."""
        if not github.token:
            raise GitteamError(
                'land = "pr" needs a GitHub token.', "Set GITHUB_TOKEN, or run `gh auth login`."
            )
        github.get("pulls", per_page=1)
        self._github = github

    def find_pulls(self, branch: str) -> list[PullRequest]:
        owner = self._github.repository.partition("/")[0]
        return list(map(_parse, self._github.items("pulls", head=f"{owner}:{branch}", state="all")))

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest:
        return _parse(self._github.post("pulls", head=branch, base=target, title=title, body=body))

    def update_pull(self, number: int, title: str, body: str) -> PullRequest:
        return _parse(self._github.patch(f"pulls/{number}", title=title, body=body))

    def get_pull(self, number: int) -> PullRequest:
        return _parse(self._github.get(f"pulls/{number}"))


def _parse(data: dict[str, Any]) -> PullRequest:
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        head=data["head"]["sha"],
        head_ref=f"pull/{data['number']}/head",
        state="merged" if data["merged_at"] else data["state"],
    )
