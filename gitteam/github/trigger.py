"""What a workflow's event asks the Action to review."""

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


class Declined(GitteamError):
    """There is nothing to review, and no status to set."""


@dataclass(frozen=True)
class Subject:
    head: str
    pull: dict[str, Any] | None = None
    base: str = ""
    """For a merge group, which is no pull request."""


def subject_of(name: str, event: dict[str, Any], github: GitHub) -> Subject:
    match name:
        case "pull_request" | "pull_request_target":
            pull = event["pull_request"]
            if _is_kept_from_secrets(pull, github.repository):
                raise Declined(_NO_KEY)
        case "issue_comment":
            _check_command(event, github)
            pull = github.get(f"pulls/{event['issue']['number']}")
        case "merge_group":
            return Subject(event["merge_group"]["head_sha"], base=event["merge_group"]["base_sha"])
        case _:
            raise GitteamError(
                f"The Action cannot review a `{name}` event.",
                "Run it on pull_request, issue_comment and merge_group.",
            )
    return Subject(pull["head"]["sha"], pull)


def _is_kept_from_secrets(pull: dict[str, Any], repository: str) -> bool:
    is_fork = (pull["head"]["repo"] or {}).get("full_name") != repository
    authors = (os.environ.get("GITHUB_ACTOR"), (pull.get("user") or {}).get("login"))
    return (is_fork or "dependabot[bot]" in authors) and not os.environ.get("ANTHROPIC_API_KEY")


def _check_command(event: dict[str, Any], github: GitHub) -> None:
    comment = event["comment"]
    is_command = event["action"] == "created" and comment["body"].split()[:2] == COMMAND.split()
    if not (is_command and "pull_request" in event["issue"]):
        raise Declined(f"Not reviewed: this is not a new `{COMMAND}` comment on a pull request.")
    login = comment["user"]["login"]
    # The comment's `author_association` would not do: a member or collaborator may only read.
    if github.get(f"collaborators/{login}/permission")["permission"] not in ("admin", "write"):
        raise Declined(f"Not reviewed: `{COMMAND}` needs write access, which {login} lacks.")
