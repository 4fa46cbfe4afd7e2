"""Works out what a workflow's event asks of the Action, and whether it may."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitteam.errors import GitteamError
from gitteam.github.access import has_write_access
from gitteam.github.client import GitHub
from gitteam.github.runner import Skipped
from gitteam.secrets.vendors import ACTION_KEYS

_NO_KEY = (
    "Not reviewed: GitHub gives no secrets to a pull request from a fork or from Dependabot. The "
    "gitteam/review status stays unset until someone with write access comments `/gitteam review`."
)
_REVIEW_COMMANDS = ("review", "answer", "dismiss")
_CREDENTIALS = (
    *ACTION_KEYS,
    *("GOOGLE_APPLICATION_CREDENTIALS", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY"),
)


@dataclass(frozen=True)
class ReviewSubject:
    head: str
    pull: dict[str, Any] | None = None
    base: str = ""
    """Set only for a merge group, which has no pull request."""
    full: bool = False
    """Review the whole change, whatever was reviewed before."""


@dataclass(frozen=True)
class CommentCommand:
    """A comment of the form `/gitteam NAME WORDS`."""

    name: str
    words: str


def command_in(event: dict[str, Any]) -> CommentCommand | None:
    """Return the command in a new comment. An edit to a comment gives none."""
    if event.get("action") != "created" or "comment" not in event:
        return None
    match event["comment"]["body"].replace("\r\n", "\n").split(maxsplit=2):
        case ["/gitteam", name, *words]:
            return CommentCommand(name, "".join(words).strip())
    return None


def check_commenter(event: dict[str, Any], github: GitHub) -> None:
    login = event["comment"]["user"]["login"]
    if not has_write_access(github, login):
        raise Skipped(f"Skipped: {login} is not known to have the write access that this needs.")


def is_from_fork(pull: dict[str, Any], repository: str) -> bool:
    return bool((pull["head"]["repo"] or {}).get("full_name") != repository)


def review_subject(name: str, event: dict[str, Any], github: GitHub) -> ReviewSubject:
    full = False
    match name:
        case "pull_request" | "pull_request_target":
            pull = event["pull_request"]
            if pull.get("draft") and _runs_again_when_ready():
                raise Skipped("Not reviewed: this is a draft. `/gitteam review` reviews it now.")
            if _lacks_secrets(pull, github.repository):
                raise Skipped(_NO_KEY)
        case "issue_comment" | "pull_request_review_comment":
            command = command_in(event)
            is_on_pull = "pull_request" in event.get("issue", event)
            if not (command and command.name in _REVIEW_COMMANDS and is_on_pull):
                raise Skipped(
                    "Not reviewed: this is not a new `/gitteam review` comment on a pull request."
                )
            check_commenter(event, github)
            number = (event.get("issue") or event["pull_request"])["number"]
            pull = github.get(f"pulls/{number}")
            # A comment on a line runs with the secrets of a `pull_request` event.
            if "issue" not in event and _lacks_secrets(pull, github.repository):
                raise Skipped(_NO_KEY)
            full = command.name == "review" and "--full" in command.words.split()
        case "merge_group":
            group = event["merge_group"]
            return ReviewSubject(group["head_sha"], base=group["base_sha"])
        case _:
            raise GitteamError(
                f"The Action cannot review a `{name}` event.",
                "Run it on pull_request, issue_comment and merge_group.",
            )
    if pull["state"] != "open":
        raise Skipped("Not reviewed: the pull request is closed.")
    return ReviewSubject(pull["head"]["sha"], pull, full=full)


def _runs_again_when_ready() -> bool:
    """If the workflow does not, a skipped draft would never get the status that it needs."""
    # The variable has the form owner/name/.github/workflows/file.yml@ref.
    file = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].rpartition("/")[2]
    workflow = Path(os.environ["GITHUB_WORKSPACE"], ".github/workflows", file)
    return not workflow.is_file() or b"ready_for_review" in workflow.read_bytes()


def _lacks_secrets(pull: dict[str, Any], repository: str) -> bool:
    authors = (os.environ.get("GITHUB_ACTOR"), (pull.get("user") or {}).get("login"))
    gets_none = is_from_fork(pull, repository) or "dependabot[bot]" in authors
    return gets_none and not any(map(os.environ.get, _CREDENTIALS))
