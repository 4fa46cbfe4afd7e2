"""Defines what gitteam asks of a code host, such as GitHub."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from gitteam.board.remarks import Remark
from gitteam.errors import GitteamError

CheckState = Literal["running", "failed", "other"]
# A personal token posts as the person, so only a mark tells gitteam's comments from theirs.
_FROM_OR_TO_GITTEAM = re.compile(r"^<!-- gitteam:|\A\s*/gitteam\s", re.MULTILINE)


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

    @property
    def is_for_the_team(self) -> bool:
        """It is neither one of gitteam's own nor a command to the Action."""
        return not _FROM_OR_TO_GITTEAM.search(self.text)

    def as_remark(self, about: str) -> Remark:
        """The same comment always gives the same id."""
        return Remark(
            kind="comment",
            text=self.text,
            about=about,
            author=f"@{self.author}",
            binding=self.has_write_access,
            id=hashlib.sha256(ascii(self).encode()).hexdigest()[:16],
        )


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
class PullCheck:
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
    comments: tuple[Comment, ...] = ()
    """Only `get_issue` fills these in."""
    url: str = ""
    author: str = ""
    state: Literal["open", "closed", "moved"] = "open"
    labels: tuple[str, ...] = ()
    is_pull: bool = False
    """A host may number its pull requests as issues."""
    has_comments: bool = True

    @property
    def description(self) -> str:
        """Complete the sentence "#12 is"."""
        if self.is_pull:
            return "a pull request"
        return "in another repository" if self.state == "moved" else self.state


class Forge(Protocol):
    """One repository on a code host. Every call blocks, and raises ForgeError if it fails."""

    name: str
    unreadable: set[str]
    """Names the kinds of check that `list_checks` was not allowed to read."""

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

    def list_checks(self, commit: str) -> list[PullCheck]: ...

    def read_log(self, check: PullCheck) -> str: ...

    def without_waiting(self) -> "Forge":
        """Return a Forge that raises at a rate limit, where this one waits for it to end."""

    def get_issue(self, number: int) -> Issue:
        """Return an issue with its comments, oldest first."""

    def read_issue(self, number: int) -> Issue:
        """Return whatever has this number, without its comments."""

    def find_issue(self, number: int) -> Issue | None:
        """Like `read_issue`, but return None if there is no such number."""

    def list_issues(self, labels: Sequence[str]) -> list[Issue]:
        """List the open issues that have all these labels, oldest first."""

    def list_issue_comments(self, number: int) -> list[Comment]: ...

    def post_comment(self, number: int, text: str) -> None: ...

    def is_endorsed(self, issue: Issue, label: str) -> bool:
        """Tell whether someone with write access wrote it, or labelled it after its last edit."""
