"""Squashes a submission onto the commit that it would land on. Every call blocks."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from gitteam.errors import Damaged, GitteamError
from gitteam.gate.base import Submission
from gitteam.gate.message import commit_message
from gitteam.git.command import GitError
from gitteam.git.config import identity, signs_commits
from gitteam.git.history import is_ancestor, merge_base
from gitteam.git.integrity import is_whole
from gitteam.git.merges import merge_tree, needs_merge_in_parts
from gitteam.git.objects import commit_tree, empty_tree
from gitteam.git.refs import tree_of
from gitteam.git.repo import Repo
from gitteam.workspace.files.conversion import merging_git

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


@dataclass(frozen=True, eq=False)
class Change:
    """The commits `fork..submission.commit`, which are what the submission adds to the target."""

    submission: Submission
    fork: str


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
        return self._with_parents(tip, tip, change.fork)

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
            return self.tree_of(change.submission.commit)
        # A child of the fork forces it as the merge base; `--merge-base` needs git 2.40.
        sides = (self._with_parents(onto, change.fork), change.submission.commit)
        in_parts = needs_merge_in_parts(self._repo, *sides)
        with merging_git(self._repo, onto, in_parts=in_parts) as git:
            merged = merge_tree(git, *sides, in_parts=in_parts)
        if merged.is_clean:
            return merged.tree
        return MergeProblem(onto, tuple(merged.conflicts) or ("a renamed folder",))

    def _with_parents(self, commit: str, *parents: str) -> str:
        """Make a commit that has the files of `commit` but other parents. It never lands."""
        return commit_tree(self._repo.git, commit + "^{tree}", f"The target at {commit}", *parents)


def check_can_commit(repo: Repo) -> None:
    """Raise unless git can make a commit in the user's name, signed if they sign."""
    if not (identity(repo.git, "AUTHOR") and identity(repo.git, "COMMITTER")):
        raise GitteamError(
            "git does not know who you are, so gitteam cannot commit in your name.",
            'Run `git config --global user.name "Your Name"` and '
            "`git config --global user.email you@example.com`.",
        )
    Candidates(repo).commit(empty_tree(repo.git), "Check that commits can be made")
