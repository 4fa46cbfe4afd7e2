"""Lands through pull requests, for a target that is protected."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from gitteam.board.board import Board
from gitteam.board.task import Landing, Task
from gitteam.errors import GitteamError
from gitteam.events import Notice
from gitteam.gate.base import Held, Landed, LandResult, TargetMoved
from gitteam.gate.candidate import Candidates
from gitteam.gate.landers.forge import Forge, PullRequest
from gitteam.gate.landers.pull_text import describe
from gitteam.gate.landers.push import PushLander
from gitteam.git.history import TASK_TRAILER, is_ancestor, log, read_commit
from gitteam.git.refs import commit_of
from gitteam.records import has_shape, read_lines
from gitteam.storage import append_record
from gitteam.text import plural

VERSION = 1
POLL_SECONDS = 30.0
_PUSH_LOG = "pulls.jsonl"


class _Push(NamedTuple):
    """Commit `head` was to put `work`, a candidate or a submission, on `branch`."""

    work: str
    branch: str
    head: str


@dataclass
class _PullLander(PushLander):
    board: Board
    forge: Forge

    def _fetch(self, prefix: str) -> tuple[str, dict[str, str]]:
        """Return the target's tip, and those of the branches whose names start with `prefix`."""
        found = self.remote.fetch(f"heads/{self.target}", f"heads/{prefix}")
        tips = {name.removeprefix("heads/"): commit for name, commit in found.items()}
        if self.target not in tips:
            raise GitteamError(
                f"{self.remote.name} has no branch `{self.target}` to open a pull request on.",
                "Push it, or set another `target`.",
            )
        return tips[self.target], {name: tips[name] for name in tips if name.startswith(prefix)}

    def _record_and_push(self, push: _Push, old: str | None) -> bool:
        # After a squash-merge, only this record ties the work to its pull request.
        append_record(self.paths.state / _PUSH_LOG, {"version": VERSION, **push._asdict()})
        return self._push(push.branch, old, push.head)

    def _pushes(self) -> list[_Push]:
        lines, _ = read_lines(self.paths.state / _PUSH_LOG, VERSION)
        shape = dict.fromkeys(_Push._fields, str)
        records = (line for line in lines if line and has_shape(line, shape))
        return [_Push(record["work"], record["branch"], record["head"]) for record in records]

    def _last_push(self, work: str) -> _Push | None:
        return next((push for push in reversed(self._pushes()) if push.work == work), None)

    def _current_pull(self, branch: str, tip: str) -> PullRequest | None:
        """Find the open or merged pull request of a branch that is at `tip`."""
        pulls = self.forge.find_pulls(branch)
        pulls.sort(key=lambda pull: (pull.state == "open", pull.number), reverse=True)
        current = (p for p in pulls if p.state == "open" or is_ancestor(self._git, p.head, tip))
        if (pull := next(current, None)) and pull.state == "closed":
            host = self.forge.name
            raise GitteamError(
                f"Pull request {pull.url} was closed without being merged.",
                f"Reopen it, or give its work up by deleting the branch {branch} on {host}.",
            )
        return pull

    def _was_merged(self, push: _Push) -> bool:
        """Tell whether a pull request was merged, by any method, while it held this push."""
        for pull in self.forge.find_pulls(push.branch):
            if pull.state == "merged":
                if not commit_of(self._git, pull.head):
                    self.remote.fetch(pull.head_ref)
                if is_ancestor(self._git, push.head, pull.head):
                    return True
        return False

    def _tasks_in(self, revisions: str, limit: int = -1) -> list[Task]:
        commits = reversed(log(self._git, revisions, limit=limit, trailer=TASK_TRAILER))
        ids = dict.fromkeys(task_id for commit in commits for task_id in commit.trailer_values)
        tasks = self.board.tasks()
        return [tasks[task_id] for task_id in ids if task_id in tasks]

    def _publish(self, pull: PullRequest | None, branch: str, tasks: list[Task]) -> PullRequest:
        """Update the text of `pull` if it is open, or else open a new pull request."""
        title, body = describe(tasks, self.paths.ledger)
        if pull and pull.state == "open":
            return self.forge.update_pull(pull.number, title, body)
        pull = self.forge.open_pull(branch, self.target, title, body)
        self.events.emit(Notice(text=f"Opened {pull.url}"))
        return pull


class TeamPullLander(_PullLander):
    """Collects commits on one branch, and starts another after its merge, so no push is forced."""

    def _tip(self) -> str:
        _, _, parent = self._choose_branch()
        return parent

    def _contains(self, commit: str) -> bool:
        if super()._contains(commit):
            return True
        push = self._last_push(commit)
        return push is not None and self._ensure_pull(push)

    def _land(self, landing: Landing) -> LandResult:
        branch, tip, parent = self._choose_branch()
        if parent != landing.parent:
            earlier = self._find_earlier_push(landing, parent)
            return earlier if earlier and self._contains(earlier.landing.commit) else TargetMoved()
        push = _Push(landing.commit, branch, landing.commit)
        if self._record_and_push(push, tip) and self._ensure_pull(push):
            return Landed(landing)
        return TargetMoved()

    def _choose_branch(self) -> tuple[str, str | None, str]:
        """Return the next commit's branch, that branch's tip (None if new), and its parent."""
        prefix = f"gitteam/{self.paths.team}/into/{self.target}/"
        target, branches = self._fetch(prefix)
        numbers = {name: name.removeprefix(prefix).partition("-")[0] for name in branches}
        numbered = [(int(number), name) for name, number in numbers.items() if number.isdecimal()]
        number, branch = max(numbered, default=(0, ""))
        if (tip := branches.get(branch)) and not is_ancestor(self._git, tip, target):
            pull = self._current_pull(branch, tip)
            if not pull or pull.state == "open":
                return branch, tip, tip
            target, _ = self._fetch(prefix)  # The merge may be newer than the fetch above.
        # Clones that start at the same moment choose the same name, and so the same pull request.
        return f"{prefix}{number + 1}-{target[:7]}", None, target

    def _ensure_pull(self, push: _Push) -> bool:
        """Get the push into a pull request. Return False if it came after that one's merge."""
        target, branches = self._fetch(push.branch)
        tip = branches.get(push.branch)
        if tip and is_ancestor(self._git, push.head, tip):
            pull = self._current_pull(push.branch, tip)
            if not pull or pull.state == "open":
                tasks = self._tasks_in(f"{target}..{tip}")
                url = self._publish(pull, push.branch, tasks).url
                text = f"{self.target} gets {plural(len(tasks), 'task')} when {url} is merged."
                self.events.emit(Notice(text=text))
                return True
        return self._was_merged(push)


class TaskPullLander(_PullLander):
    """Opens a pull request for each task. The task has landed once a person merges it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._prefix = f"gitteam/{self.paths.team}/pr/"
        # For each submission, when to ask again whether its pull request is still open.
        self._next_poll: dict[str, float] = {}

    def _tip(self) -> str:
        return self._fetch(self._prefix)[0]

    def _contains(self, commit: str) -> bool:
        # Each run builds a new candidate of a submission, but only the first is pushed.
        landings = (task.landing for task in self.board.tasks().values() if task.landing)
        submission = next((each.submission for each in landings if each.commit == commit), "")
        if self._known_open(submission):
            return False
        push = self._last_push(submission)
        return push is not None and self._was_merged(push)

    def _land(self, landing: Landing) -> LandResult:
        target, branches = self._fetch(self._prefix)
        if target != landing.parent:
            return TargetMoved()
        tasks = self._tasks_in(landing.commit, limit=1)
        # The time of creation keeps it apart from an older task of the same id.
        branch = f"{self._prefix}{tasks[-1].id}-{int(tasks[-1].created):x}"
        tip = branches.get(branch)
        pull = self._current_pull(branch, tip) if tip else None
        push = self._last_push(landing.submission) if tip else None
        if not (tip and push and is_ancestor(self._git, push.head, tip)):
            head = self._commit_revision(landing, branch, tip) if tip else landing.commit
            if not self._record_and_push(_Push(landing.submission, branch, head), tip):
                return TargetMoved()
        elif pull and pull.state == "merged" and self._was_merged(push):
            return Landed(landing)
        pull = self._publish(pull, branch, tasks)
        self._next_poll[landing.submission] = time.monotonic() + POLL_SECONDS
        text = f"It waits for {pull.url} to be merged."
        return Held("merge", text, lasts=lambda: self._is_open(landing.submission, pull.number))

    def _commit_revision(self, landing: Landing, branch: str, tip: str) -> str:
        """Commit the revised change, exactly as it was tested, on top of the branch's `tip`."""
        if tip not in (push.head for push in self._pushes()):
            raise GitteamError(
                f"Someone else has pushed to {branch}, and the revision would undo their work.",
                "Merge that pull request or delete its branch, then retry the task.",
            )
        message = read_commit(self._git, landing.commit).message
        parents = (tip,) if is_ancestor(self._git, landing.parent, tip) else (tip, landing.parent)
        return Candidates(self.paths.repo).commit(landing.tree, message, *parents)

    def _known_open(self, submission: str) -> bool:
        return time.monotonic() < self._next_poll.get(submission, 0)

    def _is_open(self, submission: str, number: int) -> bool:
        if not self._known_open(submission) and self.forge.get_pull(number).state == "open":
            self._next_poll[submission] = time.monotonic() + POLL_SECONDS
        return self._known_open(submission)
