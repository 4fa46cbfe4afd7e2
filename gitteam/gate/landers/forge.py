"""Defines what the pull-request landers ask of a code host, such as GitHub."""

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


class Forge(Protocol):
    """One repository on a code host. Every call blocks, and raises GitteamError if it fails."""

    name: str

    def find_pulls(self, branch: str) -> list[PullRequest]:
        """List the open, merged and closed pull requests that were opened from `branch`."""

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest: ...

    def update_pull(self, number: int, title: str, body: str) -> PullRequest: ...

    def get_pull(self, number: int) -> PullRequest: ...
