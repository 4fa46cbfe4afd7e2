"""Landing through pull requests, for a target that is protected."""

import time
from typing import NamedTuple

from gitteam.board.board import Board
from gitteam.board.task import Landing, Task
from gitteam.config import Config
from gitteam.errors import GitteamError
from gitteam.events import EventLog, Notice
from gitteam.gate.base import Held, Landed, TargetMoved
from gitteam.gate.candidate import Candidates
from gitteam.gate.landers.pull_text import describe
from gitteam.gate.landers.push import LandResult, PushLander
from gitteam.gate.message import TASK_TRAILER
from gitteam.git.history import is_ancestor, log, read_commit
from gitteam.github.discovery import connect
from gitteam.github.forge import Pull, Pulls, Push
from gitteam.text import plural

POLL_SECONDS = 30.0


def pull_lander(board: Board, config: Config, target: str, events: EventLog) -> PushLander:
    """Blocks, to learn before any model call whether GitHub takes the token."""
    kind = PullPerTask if config.pr_per_task else TeamPull
    return kind(board, target, config.remote, events)


class _PullLander(PushLander):
    def __init__(self, board: Board, target: str, remote: str, events: EventLog) -> None:
        super().__init__(board.paths, target, remote, events)
        github = connect(board.paths.repo, remote)
        if not github.token:
            raise GitteamError(
                'land = "pr" needs a GitHub token.', "Set GITHUB_TOKEN, or run `gh auth login`."
            )
        github.get("pulls", per_page=1)
        self._board = board
        self._pulls = Pulls(board.paths, github, self._remote, target)

    def _fetch(self, prefix: str) -> tuple[str, dict[str, str]]:
        """The target's tip, and those of the branches whose names start with `prefix`."""
        found = self._remote.fetch(f"heads/{self.target}", f"heads/{prefix}")
        tips = {name.removeprefix("heads/"): commit for name, commit in found.items()}
        if self.target not in tips:
            raise GitteamError(
                f"{self._remote.name} has no branch `{self.target}` to open a pull request on.",
                "Push it, or set another `target`.",
            )
        return tips[self.target], {name: tips[name] for name in tips if name.startswith(prefix)}

    def _tasks_in(self, revisions: str, limit: int = -1) -> list[Task]:
        commits = reversed(log(self._git, revisions, limit=limit, trailer=TASK_TRAILER))
        ids = dict.fromkeys(task_id for commit in commits for task_id in commit.trailer_values)
        return list(filter(None, map(self._board.tasks().get, ids)))

    def _publish(self, pull: Pull | None, branch: str, tasks: list[Task]) -> Pull:
        published = self._pulls.publish(pull, branch, *describe(tasks, self._paths.ledger))
        if not pull:
            self._events.emit(Notice(text=f"Opened {published.url}"))
        return published


class _Place(NamedTuple):
    """Where the next commit goes. `tip` is None for a branch that it will start."""

    branch: str
    tip: str | None
    parent: str


class TeamPull(_PullLander):
    """Commits collect on one branch. Once that is merged the next is begun, so none is forced."""

    def _tip(self) -> str:
        return self._place().parent

    def _contains(self, commit: str) -> bool:
        if super()._contains(commit):
            return True
        push = self._pulls.last_push(commit)
        return push is not None and self._is_proposed(push)

    def _land(self, landing: Landing) -> LandResult:
        place = self._place()
        if place.parent != landing.parent:
            twin = self._twin(landing, place.parent)
            return twin if twin and self._contains(twin.landing.commit) else TargetMoved()
        push = Push(landing.commit, place.branch, landing.commit)
        self._pulls.note(push)
        if self._push(place.branch, place.tip, landing.commit) and self._is_proposed(push):
            return Landed(landing)
        return TargetMoved()

    def _place(self) -> _Place:
        prefix = f"gitteam/{self._paths.team}/into/{self.target}/"
        target, branches = self._fetch(prefix)
        numbers = {name: name.removeprefix(prefix).partition("-")[0] for name in branches}
        number, branch = max(
            ((int(n), name) for name, n in numbers.items() if n.isdecimal()), default=(0, "")
        )
        if (tip := branches.get(branch)) and not is_ancestor(self._git, tip, target):
            pull = self._pulls.current(branch, tip)
            if not (pull and pull.merged):
                return _Place(branch, tip, tip)
            target = self._fetch(prefix)[0]  # The merge may be newer than the fetch above.
        # Clones that begin at the same moment choose the same name, and so the same request.
        return _Place(f"{prefix}{number + 1}-{target[:7]}", None, target)

    def _is_proposed(self, push: Push) -> bool:
        """Make sure that a request holds the commit. One merged just before the push does not."""
        target, branches = self._fetch(push.branch)
        tip = branches.get(push.branch)
        if tip and is_ancestor(self._git, push.head, tip):
            pull = self._pulls.current(push.branch, tip)
            if not (pull and pull.merged):
                tasks = self._tasks_in(f"{target}..{tip}")
                url = self._publish(pull, push.branch, tasks).url
                news = f"{self.target} gets {plural(len(tasks), 'task')} when {url} is merged."
                self._events.emit(Notice(text=news))
                return True
        return self._pulls.merged(push)


class PullPerTask(_PullLander):
    """Each task stands on the target alone, and has landed once a person merges its request."""

    def __init__(self, board: Board, target: str, remote: str, events: EventLog) -> None:
        super().__init__(board, target, remote, events)
        self._prefix = f"gitteam/{board.paths.team}/pr/"
        self._open_until: dict[str, float] = {}
        """For each submission, when to ask GitHub again whether its request is still open."""

    def _tip(self) -> str:
        return self._fetch(self._prefix)[0]

    def _contains(self, commit: str) -> bool:
        # By submission: each run builds a new candidate of it, but pushes only the first.
        proofs = (task.landing for task in self._board.tasks().values() if task.landing)
        work = next((proof.submission for proof in proofs if proof.commit == commit), "")
        return not self._is_still_open(work) and self._is_merged(work)

    def _is_merged(self, submission: str) -> bool:
        push = self._pulls.last_push(submission)
        return push is not None and self._pulls.merged(push)

    def _land(self, landing: Landing) -> LandResult:
        target, branches = self._fetch(self._prefix)
        if target != landing.parent:
            return TargetMoved()
        tasks = self._tasks_in(landing.commit, limit=1)
        # The time of creation keeps it apart from an older task of the same id.
        branch = f"{self._prefix}{tasks[-1].id}-{int(tasks[-1].created):x}"
        tip = branches.get(branch)
        pull = self._pulls.current(branch, tip) if tip else None
        if not (tip and self._holds(tip, landing.submission)):
            head = self._follow_up(landing, branch, tip) if tip else landing.commit
            self._pulls.note(Push(landing.submission, branch, head))
            if not self._push(branch, tip, head):
                return TargetMoved()
        elif pull and pull.merged and self._is_merged(landing.submission):
            return Landed(landing)
        pull = self._publish(pull if pull and pull.is_open else None, branch, tasks)
        self._open_until[landing.submission] = time.monotonic() + POLL_SECONDS
        return Held(
            "merge",
            f"It waits for {pull.url} to be merged.",
            lasts=lambda: self._stays_open(landing.submission, pull),
        )

    def _holds(self, tip: str, submission: str) -> bool:
        push = self._pulls.last_push(submission)
        return push is not None and is_ancestor(self._git, push.head, tip)

    def _follow_up(self, landing: Landing, branch: str, tip: str) -> str:
        """The revised change, exactly as it was tested, on top of what the request has."""
        if tip not in (push.head for push in self._pulls.pushes()):
            raise GitteamError(
                f"Someone else has pushed to {branch}, and the revision would undo their work.",
                "Merge that pull request or delete its branch, then retry the task.",
            )
        message = read_commit(self._git, landing.commit).message
        is_current = is_ancestor(self._git, landing.parent, tip)
        parents = (tip,) if is_current else (tip, landing.parent)
        return Candidates(self._paths.repo).commit(landing.tree, message, *parents)

    def _is_still_open(self, submission: str) -> bool:
        return time.monotonic() < self._open_until.get(submission, 0)

    def _stays_open(self, submission: str, pull: Pull) -> bool:
        if not self._is_still_open(submission) and self._pulls.is_open(pull):
            self._open_until[submission] = time.monotonic() + POLL_SECONDS
        return self._is_still_open(submission)
