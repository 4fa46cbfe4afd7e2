"""What the two ways to land through pull requests share. Every call blocks."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from gitteam.board.board import Board
from gitteam.board.sharing.remote import RemoteError
from gitteam.board.task import Landing, Pull, Task
from gitteam.errors import GitteamError
from gitteam.events import Notice
from gitteam.gate.base import Held, Lander, Submission
from gitteam.gate.candidate import Candidates, Change, MergeProblem
from gitteam.gate.landers.forge import Forge, PullRequest
from gitteam.gate.landers.pull_text import describe
from gitteam.gate.landers.push import PushLander
from gitteam.git.history import TASK_TRAILER, is_ancestor, log, merge_base, read_commit
from gitteam.git.refs import commit_of
from gitteam.records import has_shape, read_lines
from gitteam.storage import append_record

VERSION = 1
_PUSH_LOG = "pulls.jsonl"
PushResult = Literal["pushed", "moved", "queued"]


class Push(NamedTuple):
    """Commit `head` was to put `work`, a candidate or a submission, on `branch`."""

    work: str
    branch: str
    head: str
    base: str
    """The branch that `head` was built on."""


class Route(NamedTuple):
    """The lander that a submission goes through, and the submission as that lander needs it."""

    lander: Lander
    submission: Submission


@dataclass
class PullLander(PushLander, ABC):
    board: Board
    forge: Forge

    def __post_init__(self) -> None:
        super().__post_init__()
        self._pulls: dict[str, PullRequest] = {}
        self._last_merge_test: dict[str, tuple[str, bool]] = {}

    @property
    @abstractmethod
    def prefix(self) -> str:
        """The name of each branch that this lander pushes starts with this."""

    @abstractmethod
    def route(self, task: Task, submission: Submission) -> Route | Held: ...

    @abstractmethod
    def has_landed(self, pull: Pull) -> bool:
        """Tell whether a task whose change is on the tip is completed by that pull request."""

    def without_waiting(self) -> Self:
        """Return a lander for polling, which raises at a rate limit instead of waiting."""
        lander = copy(self)
        lander.forge = self.forge.without_waiting()
        return lander

    def pull_of(self, landing: Landing) -> PullRequest | None:
        """Return the pull request in which `land` or `contains` last saw this change."""
        works = (landing.submission, landing.commit, landing.batch_commit)
        return next((self._pulls[work] for work in works if work in self._pulls), None)

    def as_merged(self, landing: Landing) -> Landing:
        """Name the branch that the change went into, which need not be the one it was tested on."""
        pull = self.pull_of(landing)
        if not (pull and pull.state == "merged"):
            return landing
        return replace(landing, target=self.target if self._is_stacked(pull.base) else pull.base)

    def fetch_tips(self) -> dict[str, str]:
        """Return the remote's tips of the target and of this lander's branches, by name."""
        return self._fetch_branches(self.prefix)

    def bases_of(self, head: str, base_tip: str) -> set[str]:
        """Return the commits whose failed checks are no fault of the pull request at `head`."""
        return {base_tip, merge_base(self._git, head, base_tip) or base_tip}

    def conflicts(self, head: str, base_tip: str) -> bool:
        tested, result = self._last_merge_test.get(head, ("", False))
        if tested != base_tip:
            fork = merge_base(self._git, head, base_tip) or base_tip
            change = Change(Submission(task_id="", commit=head, message="", title=""), fork)
            merged = Candidates(self.paths.repo).merge(change, base_tip)
            result = isinstance(merged, MergeProblem) and bool(merged.conflicts)
            self._last_merge_test[head] = (base_tip, result)
        return result

    def _fetch_branches(self, prefix: str) -> dict[str, str]:
        # git refuses to fetch a branch twice, and a stacked task's target has the prefix too.
        names = [prefix] if self.target.startswith(prefix) else [self.target, prefix]
        found = self.remote.fetch(*(f"heads/{name}" for name in names))
        tips = {name.removeprefix("heads/"): commit for name, commit in found.items()}
        if self.target not in tips and not self._is_stacked(self.target):
            raise GitteamError(
                f"{self.remote.name} has no branch `{self.target}` to open a pull request on.",
                "Push it, or set another `target`.",
            )
        return tips

    def _fetch(self, prefix: str) -> tuple[str, dict[str, str]]:
        """Return the target's tip, and those of the branches whose names start with `prefix`."""
        tips = self._fetch_branches(prefix)
        if self.target not in tips:
            raise GitteamError(f"{self.remote.name} no longer has the branch {self.target}.")
        return tips[self.target], {name: tips[name] for name in tips if name.startswith(prefix)}

    def _is_stacked(self, base: str) -> bool:
        """Tell whether `base` is the branch of another pull request."""
        return base.startswith(self.prefix)

    def _commit_on(self, landing: Landing, tip: str) -> str:
        """Commit the change, exactly as it was tested, on top of a branch's `tip`."""
        message = read_commit(self._git, landing.commit).message
        parents = (tip,) if is_ancestor(self._git, landing.parent, tip) else (tip, landing.parent)
        return Candidates(self.paths.repo).commit(landing.tree, message, *parents)

    def _record_and_push(
        self, push: Push, old: str | None, pull: PullRequest | None = None
    ) -> PushResult:
        """Push, unless the branch has moved from `old` or its `pull` is in a merge queue."""
        if pull and pull.state == "open" and self.forge.is_queued(pull.number):
            return "queued"
        self._record(push)
        try:
            return "pushed" if self._push(push.branch, old, push.head) else "moved"
        except RemoteError as error:
            if old and "merge queue" in error.problem.lower():
                return "queued"
            raise

    def _record(self, push: Push) -> None:
        # After a squash-merge, only this record ties the work to its pull request.
        append_record(self.paths.state / _PUSH_LOG, {"version": VERSION, **push._asdict()})

    def _pushes(self) -> list[Push]:
        lines, _ = read_lines(self.paths.state / _PUSH_LOG, VERSION)
        records = ({"base": "", **line} for line in lines if line)
        shape = dict.fromkeys(Push._fields, str)
        return [Push(*(each[name] for name in shape)) for each in records if has_shape(each, shape)]

    def _last_push(self, work: str) -> Push | None:
        return next((push for push in reversed(self._pushes()) if push.work == work), None)

    def _latest_pull(self, branch: str, tip: str) -> PullRequest | None:
        """Find the pull request of a branch that is at `tip`."""
        pulls = self.forge.find_pulls(branch)
        pulls.sort(key=lambda pull: (pull.state == "open", pull.number), reverse=True)
        current = (p for p in pulls if p.state == "open" or is_ancestor(self._git, p.head, tip))
        return next(current, None)

    def _was_merged(self, push: Push) -> bool:
        """Tell whether a pull request was merged, by any method, while it held this push."""
        for pull in self.forge.find_pulls(push.branch):
            if pull.state == "merged" and not self._is_stacked(pull.base):
                if not commit_of(self._git, pull.head):
                    self.remote.fetch(pull.head_ref)
                if is_ancestor(self._git, push.head, pull.head):
                    self._pulls[push.work] = self._pulls[push.head] = pull
                    return True
        return False

    def _tasks_in(self, revisions: str, limit: int = -1) -> list[Task]:
        commits = reversed(log(self._git, revisions, limit=limit, trailer=TASK_TRAILER))
        ids = dict.fromkeys(task_id for commit in commits for task_id in commit.trailer_values)
        tasks = self.board.tasks()
        return [tasks[task_id] for task_id in ids if task_id in tasks]

    def _must_move(self, pull: PullRequest) -> bool:
        """Any other base than the target or a task's branch is a person's choice, and stays."""
        is_ours = self._is_stacked(pull.base) or self._is_stacked(self.target)
        return is_ours and pull.base != self.target

    def _publish(self, pull: PullRequest | None, push: Push, tasks: list[Task]) -> PullRequest:
        """Update the text and base of `pull` if it is open, or else open a new pull request."""
        title, body = describe(tasks, self.paths.ledger)
        if pull and pull.state == "open":
            new_base = self.target if self._must_move(pull) else None
            pull = self.forge.update_pull(pull.number, title, body, new_base)
        else:
            pull = self.forge.open_pull(push.branch, self.target, title, body)
            self.events.emit(Notice(text=f"Opened {pull.url}"))
        # The host may take a moment to notice a push.
        self._pulls[push.work] = self._pulls[push.head] = pull = replace(pull, head=push.head)
        return pull
