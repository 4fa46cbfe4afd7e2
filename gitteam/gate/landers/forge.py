"""Defines what gitteam asks of a code host, such as GitHub."""

from dataclasses import dataclass
from typing import Literal, Protocol

from gitteam.errors import GitteamError

CheckState = Literal["running", "failed", "other"]


class ForgeError(GitteamError):
    retry_after: float | None = None
    """If a rate limit was hit, the seconds until the host takes requests again."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    head: str
    head_ref: str
    """The name below `refs/` by which `head` can be fetched, even once the branch is deleted."""
    state: Literal["open", "merged", "closed"]
    branch: str
    base: str
    has_conflict: bool = False
    """False too while the host does not know yet."""


@dataclass(frozen=True)
class Comment:
    author: str
    text: str
    has_write_access: bool


@dataclass(frozen=True, kw_only=True)
class PullComment(Comment):
    """A comment on a pull request or on one of its lines, or the text of a review."""

    number: int
    id: str
    thread: int | None = None
    """Set for a comment on a line, as are `path` and usually `line`."""
    path: str = ""
    line: int | None = None

    @property
    def key(self) -> str:
        return f"{self.number}/{self.id}"

    @staticmethod
    def number_in(key: str) -> int:
        return int(key.partition("/")[0])


@dataclass(frozen=True)
class Check:
    """One result of the host's CI for a commit."""

    name: str
    commit: str
    state: CheckState
    summary: str = ""
    id: int | None = None

    @property
    def key(self) -> str:
        return f"{self.commit[:12]}/{self.name}"


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    comments: tuple[Comment, ...]


class Forge(Protocol):
    """One repository on a code host. Every call blocks, and raises ForgeError if it fails."""

    name: str

    def find_pulls(self, branch: str) -> list[PullRequest]:
        """List the open, merged and closed pull requests that were opened from `branch`."""

    def open_pull(self, branch: str, target: str, title: str, body: str) -> PullRequest: ...

    def update_pull(self, number: int, title: str, body: str, base: str | None) -> PullRequest: ...

    def get_pull(self, number: int) -> PullRequest: ...

    def is_queued(self, number: int) -> bool:
        """Tell whether a pull request is known to be in a merge queue."""

    def list_comments(self, number: int) -> list[PullComment]: ...

    def post_reply(self, comment: PullComment, text: str) -> None:
        """Post in the comment's thread, or else on its pull request."""

    def list_checks(self, commit: str) -> list[Check]: ...

    def read_log(self, check: Check) -> str: ...

    def without_waiting(self) -> "Forge":
        """Return a Forge that raises at a rate limit, where this one waits for it to end."""

    def get_issue(self, number: int) -> Issue:
        """Return an issue with its comments, oldest first."""
