"""Fetches the issues that a change says it addresses, for its reviewer to read."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from gitteam.errors import GitteamError
from gitteam.gate.landers.forge import Forge, Issue
from gitteam.git.repo import Repo
from gitteam.github.client import GitHub
from gitteam.github.discovery import connect
from gitteam.github.forge import GitHubForge
from gitteam.text import clipped

_REFERENCE = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|implements|refs?|see|part of):?\s+(?:issue\s+)?"
    r"(?:GH-|(?:https?://[\w.:-]+/)?(?P<repository>[\w.-]+/[\w.-]+)(?:#|/issues/)|#)"
    r"(?P<number>\d{1,9})\b",
    re.IGNORECASE,
)
_MOST_ISSUES = 3
_LONGEST_ISSUE = 10_000
_WAIT_SECONDS = 20


def issue_finder(repo: Repo, remote: str = "origin") -> Callable[[str], str]:
    """Return `linked_issues` for a checkout. It looks for a token only once a text links one."""
    return partial(linked_issues, partial(connect, repo, remote))


def linked_issues(open_github: Callable[[], GitHub], text: str) -> str:
    """Return the text of the issues that `text` links, as far as they can be fetched. It blocks."""
    references = list(_REFERENCE.finditer(text))
    found: list[str] = []

    def fetch() -> None:
        with suppress(GitteamError):
            github = open_github()
            own = github.repository.lower()
            here = (each for each in references if (each["repository"] or own).lower() == own)
            numbers = list(dict.fromkeys(int(each["number"]) for each in here))
            if github.token:
                for number in numbers[:_MOST_ISSUES]:
                    found.append(_fetch_one(GitHubForge(github), number))

    if references:
        # The client waits out a rate limit for minutes, which is too long to hold up a review.
        thread = threading.Thread(target=fetch, daemon=True)
        thread.start()
        thread.join(_WAIT_SECONDS)
    return "\n\n".join(filter(None, found))


def _fetch_one(forge: Forge, number: int) -> str:
    try:
        return _issue_text(forge.get_issue(number))
    except GitteamError:
        return ""


def _issue_text(issue: Issue) -> str:
    comments = (each for each in issue.comments if each.has_write_access and each.is_for_the_team)
    said = (f"{comment.author} wrote:\n{comment.text}" for comment in comments)
    whole = "\n\n".join([f"#{issue.number}: {issue.title}", issue.body, *said])
    return clipped(whole, _LONGEST_ISSUE)
