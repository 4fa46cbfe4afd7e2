"""The pull requests that gitteam opens, and its record of what it pushed to each."""

from dataclasses import dataclass
from typing import Any

from gitteam.board.sharing.remote import Remote
from gitteam.errors import GitteamError
from gitteam.git.history import is_ancestor
from gitteam.git.refs import commit_of
from gitteam.github.client import GitHub
from gitteam.paths import TeamPaths
from gitteam.storage import append_record, check_version, read_records

VERSION = 1


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    head: str
    is_open: bool
    merged: bool


@dataclass(frozen=True)
class Push:
    """`work` is the candidate or submission that commit `head` was to put on `branch`."""

    work: str
    branch: str
    head: str


class Pulls:
    def __init__(self, paths: TeamPaths, github: GitHub, remote: Remote, target: str) -> None:
        self._git = paths.repo.git
        self._github = github
        self._remote = remote
        self._target = target
        self._journal = paths.state / "pulls.jsonl"

    def note(self, push: Push) -> None:
        """Before the push: after a squash-merge, nothing else ties the work to its request."""
        append_record(self._journal, {"version": VERSION, **vars(push)})

    def pushes(self) -> list[Push]:
        records = read_records(self._journal)[0]
        for record in records:
            check_version(record.get("version"), VERSION, str(self._journal))
        return [Push(r["work"], r["branch"], r["head"]) for r in records]

    def last_push(self, work: str) -> Push | None:
        return next((push for push in reversed(self.pushes()) if push.work == work), None)

    def current(self, branch: str, tip: str) -> Pull | None:
        """The open or merged request of a branch that is at `tip`."""
        pulls = self._of(branch)
        live = (p for p in pulls if p.is_open or is_ancestor(self._git, p.head, tip))
        pull = next(live, None)
        if pull and not (pull.is_open or pull.merged):
            raise GitteamError(
                f"Pull request {pull.url} was closed without being merged.",
                f"Reopen it, or give its work up by deleting the branch {branch} on GitHub.",
            )
        return pull

    def merged(self, push: Push) -> bool:
        """Whether a request was merged, in any manner, while it held that commit."""
        return any(pull.merged and self._held(pull, push.head) for pull in self._of(push.branch))

    def is_open(self, pull: Pull) -> bool:
        return _pull(self._github.get(f"pulls/{pull.number}")).is_open

    def publish(self, pull: Pull | None, branch: str, title: str, body: str) -> Pull:
        """Open a request, or bring the text of `pull` up to date."""
        if pull:
            return _pull(self._github.patch(f"pulls/{pull.number}", title=title, body=body))
        return _pull(
            self._github.post("pulls", head=branch, base=self._target, title=title, body=body)
        )

    def _of(self, branch: str) -> list[Pull]:
        owner = self._github.repository.partition("/")[0]
        found = self._github.items("pulls", head=f"{owner}:{branch}", state="all")
        return sorted(map(_pull, found), key=lambda pull: (not pull.is_open, -pull.number))

    def _held(self, pull: Pull, commit: str) -> bool:
        if not commit_of(self._git, pull.head):
            self._remote.fetch(f"pull/{pull.number}/head")
        return is_ancestor(self._git, commit, pull.head)


def _pull(data: dict[str, Any]) -> Pull:
    return Pull(
        number=data["number"],
        url=data["html_url"],
        head=data["head"]["sha"],
        is_open=data["state"] == "open",
        merged=bool(data["merged_at"]),
    )
