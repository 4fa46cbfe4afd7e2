"""Works out what a workflow's event asks the Action to review."""

import os
from dataclasses import dataclass
from typing import Any

from gitteam.errors import GitteamError
from gitteam.github.client import GitHub

COMMAND = "/gitteam review"
_NO_KEY = (
    "Not reviewed: GitHub gives no secrets to a pull request from a fork or from Dependabot. The "
    f"gitteam/review status stays unset until someone with write access comments `{COMMAND}`."
)


class NothingToReview(GitteamError):
    """The Action ends successfully, and sets no status."""


@dataclass(frozen=True)
class ReviewSubject:
    head: str
    pull: dict[str, Any] | None = None
    base: str = ""
    """Set only for a merge group, which has no pull request."""


def review_subject(name: str, event: dict[str, Any], github: GitHub) -> ReviewSubject:
    match name:
        case "pull_request" | "pull_request_target":
            pull = event["pull_request"]
            if _lacks_secrets(pull, github.repository):
                raise NothingToReview(_NO_KEY)
        case "issue_comment":
            _check_command(event, github)
            pull = github.get(f"pulls/{event['issue']['number']}")
        case "merge_group":
            group = event["merge_group"]
            return ReviewSubject(group["head_sha"], base=group["base_sha"])
        case _:
            raise GitteamError(
                f"The Action cannot review a `{name}` event.",
                "Run it on pull_request, issue_comment and merge_group.",
            )
    return ReviewSubject(pull["head"]["sha"], pull)


def _lacks_secrets(pull: dict[str, Any], repository: str) -> bool:
    is_fork = (pull["head"]["repo"] or {}).get("full_name") != repository
    authors = (os.environ.get("GITHUB_ACTOR"), (pull.get("user") or {}).get("login"))
    return (is_fork or "dependabot[bot]" in authors) and not os.environ.get("ANTHROPIC_API_KEY")


def _check_command(event: dict[str, Any], github: GitHub) -> None:
    comment = event["comment"]
    is_command = event["action"] == "created" and comment["body"].split()[:2] == COMMAND.split()
    if not (is_command and "pull_request" in event["issue"]):
        raise NothingToReview(
            f"Not reviewed: this is not a new `{COMMAND}` comment on a pull request."
        )
    login = comment["user"]["login"]
    # The comment's `author_association` would not do: a member or collaborator may only read.
    if github.get(f"collaborators/{login}/permission")["permission"] not in ("admin", "write"):
        raise NothingToReview(f"Not reviewed: `{COMMAND}` needs write access, which {login} lacks.")
