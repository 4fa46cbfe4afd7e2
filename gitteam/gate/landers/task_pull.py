"""Opens a pull request for each task. The task has landed once a person merges it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace

from gitteam.board.graph import stack_parent
from gitteam.board.task import Landing, Pull, Task
from gitteam.errors import GitteamError
from gitteam.events import Notice
from gitteam.gate.base import Held, Landed, LandResult, Returned, Submission, TargetMoved
from gitteam.gate.landers.forge import PullRequest
from gitteam.gate.landers.pull_request import PullLander, Push, Route
from gitteam.git.history import is_ancestor, read_commit
from gitteam.git.objects import commit_tree

_OTHERS_WORK = "The commits that others pushed to the pull request"
OTHERS_PUSHED = "Someone pushed to your pull request. Their commits are merged in: keep their work."


class TaskPullLander(PullLander):
    """A task is stacked while a task that it needs is unmerged: that one's branch is its base.

    A branch only grows. A revision, or a move to another base, is one more commit on it.
    """

    lands_batches = False  # A person merges each pull request on its own, so each is tested so.

    @property
    def prefix(self) -> str:
        return f"gitteam/{self.paths.team}/pr/"

    def route(self, task: Task, submission: Submission) -> Route | Held:
        """Choose the branch to test against, and the commit from which the change counts."""
        if not (task.pull or task.after):
            return Route(self, submission)
        tips = self.fetch_tips()
        base = self.base_of(task, tips)
        if task.pull:
            pull = self.forge.get_pull(task.pull.number)
            self._refuse_if_closed(task, pull, tips)
            if pull.state == "merged" and self._is_stacked(pull.base) and base != self.target:
                return Held("merge", f"{pull.url} is merged into {pull.base}, and waits with it.")
        submission = replace(submission, base=self._start_of_change(task, submission))
        if base == self.target:
            return Route(self, submission)
        stacked = copy(self)
        stacked.target, stacked._last_tip = base, tips[base]
        return Route(stacked, submission)

    def base_of(self, task: Task, tips: Mapping[str, str]) -> str:
        """Name the branch that the task's pull request is to be merged into."""
        parent = stack_parent(task, self.board.tasks().get)
        if not (parent and parent.pull):
            return self.target
        if self.forge.get_pull(parent.pull.number).state == "merged":
            return self.base_of(parent, tips)
        if parent.pull.branch not in tips:
            raise GitteamError(
                f"It builds on task {parent.id}, whose branch was deleted without being merged.",
                f"Retry both tasks, or drop that dependency with `gitteam task edit {task.id}`.",
            )
        return parent.pull.branch

    def needs_gate(self, task: Task, pull: PullRequest, tips: Mapping[str, str]) -> bool:
        """Tell whether a change that waits for its merge has to be tested or pushed again."""
        if pull.state != "open" or pull.branch not in tips:
            return True
        base = self.base_of(task, tips)
        if self._is_stacked(pull.base) and pull.base != base:
            return True
        if task.landing and task.landing.target != base:
            return True
        return self._is_outdated(pull, tips[pull.branch], base, tips[base])

    def others_work(self, branch: str, tip: str, submission: str) -> str | None:
        """Return a commit that merges what others pushed into the task's work, if they have."""
        pushes = [push for push in self._pushes() if push.branch == branch]
        if tip in (push.head for push in pushes) or is_ancestor(self._git, tip, submission):
            return None
        kept = [push for push in pushes if is_ancestor(self._git, push.head, tip)] or pushes
        # The branch holds the work squashed. With the work as a parent, only their changes count.
        parents = [tip, *(push.work for push in kept[-1:])]
        return commit_tree(self._git, f"{tip}^{{tree}}", _OTHERS_WORK, *parents)

    def has_landed(self, pull: Pull) -> bool:
        return self._look_up(pull).state == "merged"

    def is_merged(self, pull: Pull) -> bool:
        """Tell whether the pull request was merged into the target."""
        found = self._look_up(pull)
        return found.state == "merged" and not self._is_stacked(found.base)

    def _look_up(self, pull: Pull) -> PullRequest:
        found = self.forge.get_pull(pull.number)
        if found.state == "merged":
            self._pulls[pull.landing.submission] = found
        return found

    def _tip(self) -> str:
        return self._fetch(self.prefix)[0]

    def _contains(self, commit: str) -> bool:
        # Each run builds a new candidate of a submission, but only the first is pushed.
        for task in self.board.tasks().values():
            if task.landing and task.landing.commit == commit:
                if task.pull and task.pull.landing.submission == task.landing.submission:
                    return self.is_merged(task.pull)  # Even if someone rewrote the branch first.
                if push := self._last_push(task.landing.submission):
                    return self._was_merged(push)
        return False

    def _land(self, landing: Landing) -> LandResult:
        tips = self.fetch_tips()
        if self._is_stacked(self.target) and self.target not in tips:
            return Held("withdrawn", "The branch that it builds on is gone.")
        if tips.get(self.target) != landing.parent:
            return TargetMoved()
        task = self._tasks_in(landing.commit, limit=1)[-1]
        branch, next_branch = self._branches_of(task, tips)
        if not (tip := tips.get(branch)):
            return self._push_new_branch(landing, branch)
        if pull := self._latest_pull(branch, tip):
            self._refuse_if_closed(task, pull, tips)
        earlier = self._push_on_branch(task, landing, branch, tip)
        if pull and pull.state == "merged":
            if earlier and self._was_merged(earlier):
                return Landed(landing)
            return self._push_new_branch(landing, next_branch)
        if earlier and not self._is_outdated(pull, tip, self.target, landing.parent, earlier.base):
            if pull and pull.state == "open" and task.pull and not self._must_move(pull):
                return self._wait_for_merge(replace(pull, head=earlier.head), landing)
            return self._publish_and_wait(pull, earlier, landing)
        if merge := self.others_work(branch, tip, landing.submission):
            return Returned("conflict", OTHERS_PUSHED, merge)
        push = Push(landing.submission, branch, self._commit_on(landing, tip), self.target)
        match self._record_and_push(push, tip, pull):
            case "pushed":
                self.events.emit(Notice(task_id=task.id, text=f"Pushed to {branch}"))
                return self._publish_and_wait(pull, push, landing)
            case "queued" if pull and earlier:
                return self._wait_for_merge(pull, landing)
            case "queued":
                return self._push_new_branch(landing, next_branch)
        return TargetMoved()

    def _push_on_branch(self, task: Task, landing: Landing, branch: str, tip: str) -> Push | None:
        """Find the push that has already put this submission on the branch."""
        push = self._last_push(landing.submission)
        if not (push and push.branch == branch):
            return None
        # Someone may have rewritten the branch since the push was seen in the pull request.
        was_seen = task.pull and task.pull.head == push.head
        return push if was_seen or is_ancestor(self._git, push.head, tip) else None

    def _push_new_branch(self, landing: Landing, branch: str) -> LandResult:
        push = Push(landing.submission, branch, landing.commit, self.target)
        if self._record_and_push(push, None) != "pushed":
            return TargetMoved()
        return self._publish_and_wait(None, push, landing)

    def _publish_and_wait(
        self, pull: PullRequest | None, push: Push, landing: Landing
    ) -> LandResult:
        pull = self._publish(pull, push, self._tasks_in(landing.commit, limit=1))
        # If it was merged meanwhile, the next attempt finds out whether the push was in time.
        return self._wait_for_merge(pull, landing) if pull.state == "open" else TargetMoved()

    def _wait_for_merge(self, pull: PullRequest, landing: Landing) -> Held:
        self._pulls[landing.submission] = pull
        return Held("merge", f"It waits for {pull.url} to be merged.")

    def _branches_of(self, task: Task, tips: Mapping[str, str]) -> tuple[str, str]:
        """Name the task's latest branch, and the one that would follow it."""
        first = self._first_branch(task)
        known = {*tips, *(push.branch for push in self._pushes())}
        latest, count = first, 1
        while (following := f"{first}-{count + 1}") in known:
            latest, count = following, count + 1
        return latest, following

    def _first_branch(self, task: Task) -> str:
        # The time of creation keeps it apart from an older task of the same id.
        return f"{self.prefix}{task.id}-{int(task.created):x}"

    def _is_outdated(
        self, pull: PullRequest | None, tip: str, base: str, base_tip: str, built_on: str = ""
    ) -> bool:
        """Tell whether a branch needs a merge of its base. A target that only moved is no cause."""
        if is_ancestor(self._git, base_tip, tip):
            return False
        if self._is_stacked(base) or self._is_stacked(built_on):
            return True
        return bool(pull and pull.has_conflict) or self.conflicts(tip, base_tip)

    def _refuse_if_closed(self, task: Task, pull: PullRequest, tips: Mapping[str, str]) -> None:
        # The host closes a pull request whose base is deleted. A new one then takes its place.
        lost_its_base = self._is_stacked(pull.base) and pull.base not in tips
        was_retried = task.pull and task.pull.attempt != task.attempt
        if pull.state == "closed" and not (lost_its_base or was_retried):
            raise GitteamError(
                f"Pull request {pull.url} was closed without being merged.",
                f"`gitteam task cancel {task.id}` gives the work up. A retry offers it again.",
            )

    def _start_of_change(self, task: Task, submission: Submission) -> str | None:
        """Leave out of the change what is merged already, and keep in it what others pushed."""
        base = submission.base
        pushes = [
            each for each in self._pushes() if each.branch.startswith(self._first_branch(task))
        ]
        for push in reversed(pushes):
            if is_ancestor(self._git, push.work, submission.commit) and self._was_merged(push):
                return base if base and is_ancestor(self._git, push.work, base) else push.work
        if base and read_commit(self._git, base).subject == _OTHERS_WORK:
            return task.pull.landing.parent if task.pull else None
        return base
