"""Defines what gitteam asks of a code host, such as GitHub."""

from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    head: str
    head_ref: str
    """The name below `refs/` by which `head` can be fetched, even once the branch is deleted."""
    state: Literal["open", "merged", "closed"]


@dataclass(frozen=True)
class Comment:
    author: str
    text: str
    has_write_access: bool


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    comments: tuple[Comment, ...]


class Forge(Protocol):
    """One repository on a code host. Every call blocks, and raises GitteamError if it fails."""

    name: str

    def find_pulls(self, branch: str) -> list[PullRequest]:
        """List the open, merged and closed pull requests that were opened from `branch`."""

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest: ...

    def update_pull(self, number: int, title: str, body: str) -> PullRequest: ...

    def get_pull(self, number: int) -> PullRequest: ...

    def get_issue(self, number: int) -> Issue:
        """Return an issue with its comments, oldest first."""
