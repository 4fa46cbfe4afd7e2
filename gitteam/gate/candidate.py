"""Squashes a submission onto the commit that it would land on. Every call blocks."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from gitteam.errors import Damaged, GitteamError
from gitteam.gate.base import Submission
from gitteam.gate.message import commit_message
from gitteam.git.command import GitError
from gitteam.git.config import identity, signs_commits
from gitteam.git.disjoint_merge import merge_if_disjoint
from gitteam.git.history import is_ancestor, merge_base
from gitteam.git.integrity import is_whole
from gitteam.git.objects import commit_tree, empty_tree
from gitteam.git.refs import tree_of
from gitteam.git.repo import Repo
from gitteam.workspace.files.merging import merge_change, unsigned_commit

SIGNING_SECONDS = 60.0


@dataclass(frozen=True)
class Candidate:
    commit: str
    tree: str
    parent: str
    parent_tree: str


@dataclass(frozen=True)
class MergeProblem:
    """The change conflicts with `parent` in these files or, if there are none, adds nothing."""

    parent: str
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Resolution:
    """A merge of a submission with the target, whose conflicts code has resolved."""

    commit: str
    files: tuple[str, ...]
    """These conflicted."""
    digest: str
    """A hash of their resolved content."""


@dataclass(frozen=True, eq=False)
class Change:
    """The commits `fork..commit`, which are what the submission adds to the target."""

    submission: Submission
    fork: str
    resolution: Resolution | None = None

    @property
    def commit(self) -> str:
        return self.resolution.commit if self.resolution else self.submission.commit

    @property
    def resolved_files(self) -> tuple[str, ...]:
        return self.resolution.files if self.resolution else ()


class Candidates:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._trees: dict[str, str] = {}
        self._merges = WeakKeyDictionary[Change, dict[str, str | MergeProblem]]()

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = tree_of(self._repo.git, commit)
        return self._trees[commit]

    def find_change(self, submission: Submission, tip: str) -> Change:
        # Given both, git takes the newest commit that the work shares with either.
        known = (tip, submission.base) if submission.base else (tip,)
        fork = merge_base(self._repo.git, submission.commit, *known)
        if not fork and not is_whole(self._repo.git, submission.commit, tip):
            raise Damaged(f"git cannot read the submitted commit {submission.commit[:12]}.")
        if not fork:
            raise GitteamError(
                f"Commit {submission.commit[:12]} shares no history with the target.",
                "Branch from the target. In a shallow clone, run `git fetch --unshallow`.",
            )
        return Change(submission, fork)

    def merge(self, change: Change, onto: str) -> str | MergeProblem:
        """Merge the change into `onto`, and return the resulting tree."""
        merges = self._merges.setdefault(change, {})
        if onto not in merges:
            tree = self._merge(change, onto)
            merges[onto] = MergeProblem(onto) if tree == self.tree_of(onto) else tree
        return merges[onto]

    def build(self, change: Change, onto: str) -> Candidate | MergeProblem:
        tree = self.merge(change, onto)
        if isinstance(tree, MergeProblem):
            return tree
        commit = self.commit(tree, commit_message(change.submission), onto)
        self._trees[commit] = tree
        return Candidate(commit, tree, onto, self.tree_of(onto))

    def commit_to_merge(self, change: Change, tip: str) -> str | None:
        """Return a commit that updates the work to `tip` and removes what the user dropped."""
        if change.fork == tip:
            return None
        if is_ancestor(self._repo.git, change.fork, tip):
            return tip
        message = f"The target at {tip}"
        return unsigned_commit(self._repo, f"{tip}^{{tree}}", message, tip, change.fork)

    def commit(self, tree: str, message: str, *parents: str) -> str:
        """Make a commit as the user would: in their name, and signed if they sign."""
        git = self._repo.git.with_timeout(SIGNING_SECONDS)
        try:
            return commit_tree(git, tree, message, *parents, sign=self._signs)
        except GitError as error:
            if not self._signs:
                raise
            raise GitteamError(
                f"Your git signs commits, but signing did not work. {error.problem}",
                "Unlock the key, so that `git commit -S` needs no prompt, or unset commit.gpgSign.",
            ) from None

    @cached_property
    def _signs(self) -> bool:
        return signs_commits(self._repo.git)

    def _merge(self, change: Change, onto: str) -> str | MergeProblem:
        if onto == change.fork:
            return self.tree_of(change.commit)
        trees = map(self.tree_of, (change.fork, onto, change.commit))
        if tree := merge_if_disjoint(self._repo.git, *trees):
            return tree
        merged = merge_change(self._repo, change.fork, change.commit, onto)
        if merged.is_clean:
            return merged.tree
        return MergeProblem(onto, tuple(merged.conflicts) or ("a renamed folder",))


def check_can_commit(repo: Repo) -> None:
    """Raise unless git can make a commit in the user's name, signed if they sign."""
    if not (identity(repo.git, "AUTHOR") and identity(repo.git, "COMMITTER")):
        raise GitteamError(
            "git does not know who you are, so gitteam cannot commit in your name.",
            'Run `git config --global user.name "Your Name"` and '
            "`git config --global user.email you@example.com`.",
        )
    Candidates(repo).commit(empty_tree(repo.git), "Check that commits can be made")
