"""Collects the team's commits in one pull request."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from gitteam.board.task import Landing, Pull, Task
from gitteam.errors import GitteamError
from gitteam.events import Notice
from gitteam.gate.base import Landed, LandResult, Returned, Submission, TargetMoved
from gitteam.gate.landers.forge import PullRequest
from gitteam.gate.landers.pull_request import PullLander, Push, PushResult, Route
from gitteam.git.diffs import changed_paths
from gitteam.git.history import TASK_TRAILER, first_parent_ids, is_ancestor, log, merge_base
from gitteam.git.objects import commit_tree
from gitteam.git.refs import commit_of, move_ref
from gitteam.text import plural
from gitteam.workspace.history import refuse_if_checked_out

_MERGE_NOTE = (
    "This submission merges the target into the team's pull request, to resolve a conflict. So "
    "the diff shows all tasks of that pull request, each reviewed before. Judge the merge."
)


class TeamPullLander(PullLander):
    """Collects commits on one branch, and starts another after its merge, so no push is forced."""

    _merging: str | None = None
    """The commit of the target that is being merged into the branch, if there is one."""

    @property
    def prefix(self) -> str:
        return f"gitteam/{self.paths.team}/into/{self.target}/"

    def route(self, task: Task, submission: Submission) -> Route:
        """Test a submission that has merged the target as it is, and push it as a merge."""
        if not task.pull:
            return Route(self, submission)
        _, tip, _ = self._choose_branch()
        merged = merge_base(self._git, submission.commit, self._fetch(self.prefix)[0])
        if not (tip and merged) or is_ancestor(self._git, merged, tip):
            return Route(self, submission)
        lander = copy(self)
        lander._merging = lander._last_tip = merged
        body = f"{submission.body}\n\n{_MERGE_NOTE}"
        return Route(lander, replace(submission, base=None, body=body))

    def has_landed(self, pull: Pull) -> bool:
        return True

    def commits_in(self, head: str, target: str) -> dict[str, str]:
        """Map each commit of the pull request, newest first, to its task's id or to ""."""
        commits = log(self._git, f"{target}..{head}", trailer=TASK_TRAILER)
        return {commit.id: "".join(commit.trailer_values[-1:]) for commit in commits}

    def last_to_change(self, path: str, commits: Sequence[str]) -> str:
        """Return the first of `commits`, which are newest first, that changes `path`, or ""."""
        changing = (c for c in commits if path and path in changed_paths(self._git, f"{c}^", c))
        return next(changing, "")

    def restart_work(self, task: Task, head: str) -> str:
        """Give a completed task a branch with the files of `head`, and return its commit."""
        repo, branch = self.paths.repo, self.paths.task_branch(task.id)
        refuse_if_checked_out(repo, branch)
        old = repo.branch_tip(branch)
        parents = [head, old] if old else [head]
        start = commit_tree(self._git, f"{head}^{{tree}}", f"The pull request at {head}", *parents)
        move_ref(self._git, f"refs/heads/{branch}", old or "", start, "gitteam")
        return start

    def closed_error(self, pull: PullRequest) -> GitteamError:
        return GitteamError(
            f"Pull request {pull.url} was closed without being merged.",
            f"Reopen it, or give its work up by deleting the branch {pull.branch} "
            f"on {self.forge.name}.",
        )

    def _tip(self) -> str:
        return self._merging or self._choose_branch()[2]

    def _contains(self, commit: str) -> bool:
        if super()._contains(commit):
            return True
        push = self._last_push(commit)
        return push is not None and self._ensure_pull(push)

    def _land(self, landing: Landing) -> LandResult:
        branch, tip, parent = self._choose_branch()
        head = landing.commit
        if self._merging:
            if not is_ancestor(self._git, parent, landing.submission):
                return Returned("conflict", "The pull request has new commits.", parent)
            head = self._commit_on(landing, parent)
        elif parent != landing.parent:
            earlier = self._find_earlier_push(landing, parent)
            return earlier if earlier and self._contains(earlier.landing.commit) else TargetMoved()
        push = Push(landing.commit, branch, head, self.target)
        result = self._push_batch(landing, push, tip)
        if result == "queued":
            push = push._replace(branch=self._branch_after(self._number_of(branch), parent))
            result = self._push_batch(landing, push, None)
        if result == "pushed" and self._ensure_pull(push):
            return Landed(replace(landing, commit=head, parent=parent))
        return TargetMoved()

    def _push_batch(self, landing: Landing, push: Push, tip: str | None) -> PushResult:
        """Record the push for each commit of a batch, so that `contains` finds every one."""
        for commit in first_parent_ids(self._git, f"{landing.parent}..{landing.commit}^"):
            self._record(push._replace(work=commit))
        pull = self._current_pull(push.branch, tip) if tip else None
        return self._record_and_push(push, tip, pull)

    def _choose_branch(self) -> tuple[str, str | None, str]:
        """Return the next commit's branch, that branch's tip (None if new), and its parent."""
        target, branches = self._fetch(self.prefix)
        numbered = [(self._number_of(name), name) for name in branches if self._number_of(name)]
        number, branch = max(numbered, default=(0, ""))
        if (tip := branches.get(branch)) and not is_ancestor(self._git, tip, target):
            pull = self._current_pull(branch, tip)
            if not pull or pull.state == "open":
                return branch, tip, tip
            target, _ = self._fetch(self.prefix)  # The merge may be newer than the fetch above.
        return self._branch_after(number, target), None, target

    def _number_of(self, branch: str) -> int:
        number = branch.removeprefix(self.prefix).partition("-")[0]
        return int(number) if number.isdecimal() else 0

    def _branch_after(self, number: int, start: str) -> str:
        # Clones that start at the same moment choose the same name, and so the same pull request.
        return f"{self.prefix}{number + 1}-{start[:7]}"

    def _current_pull(self, branch: str, tip: str) -> PullRequest | None:
        """Find the open or merged pull request of a branch that is at `tip`."""
        pull = self._latest_pull(branch, tip)
        if pull and pull.state == "closed":
            raise self.closed_error(pull)
        return pull

    def _ensure_pull(self, push: Push) -> bool:
        """Get the push into a pull request. Return False if it came after that one's merge."""
        target, branches = self._fetch(push.branch)
        tip = branches.get(push.branch)
        if tip and is_ancestor(self._git, push.head, tip):
            pull = self._current_pull(push.branch, tip)
            if not pull or pull.state == "open":
                tasks = self._own_tasks(push.branch, tip, target)
                url = self._publish(pull, push, tasks).url
                text = f"{self.target} gets {plural(len(tasks), 'task')} when {url} is merged."
                self.events.emit(Notice(text=text))
                return True
        return self._was_merged(push)

    def _own_tasks(self, branch: str, tip: str, target: str) -> list[Task]:
        """List a branch's tasks, without those of a queued branch that it started from."""
        start = commit_of(self._git, branch.rpartition("-")[2]) or target
        since_start = self._tasks_in(f"{start}..{tip}")
        ids = {task.id for task in since_start}
        return [task for task in self._tasks_in(f"{target}..{tip}") if task.id in ids]
