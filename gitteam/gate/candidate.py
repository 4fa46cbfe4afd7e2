"""Squashing a submission onto the commit that it would land on. Every call blocks."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from gitteam.errors import GitteamError
from gitteam.gate.base import Submission
from gitteam.gate.message import commit_message
from gitteam.git.command import GitError
from gitteam.git.repo import Repo

SIGNING_SECONDS = 60.0


@dataclass(frozen=True)
class Candidate:
    commit: str
    tree: str
    parent: str


@dataclass(frozen=True)
class MergeProblem:
    """The change conflicts with `parent` in these files or, if there are none, adds nothing."""

    parent: str
    conflicts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Change:
    """A submission, which means exactly `fork..submission.commit`."""

    submission: Submission
    fork: str
    merges: dict[str, str | MergeProblem] = field(default_factory=dict)


class Candidates:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._trees: dict[str, str] = {}

    def tree_of(self, commit: str) -> str:
        if commit not in self._trees:
            name = commit + "^{tree}"
            self._trees[commit] = self._repo.git.run(
                "rev-parse", "--verify", "--end-of-options", name
            )
        return self._trees[commit]

    def change(self, submission: Submission, tip: str) -> Change:
        # Given both, git takes the newest commit that the work shares with either.
        known = (tip, submission.base) if submission.base else (tip,)
        fork = self._repo.git.optional("merge-base", "--end-of-options", submission.commit, *known)
        if not fork:
            raise GitteamError(
                f"Commit {submission.commit[:12]} shares no history with the target.",
                "Branch from the target. In a shallow clone, run `git fetch --unshallow`.",
            )
        return Change(submission, fork)

    def merge(self, change: Change, onto: str) -> str | MergeProblem:
        """The tree of `onto` with the change in it."""
        if onto not in change.merges:
            merged = self._merge(change, onto)
            change.merges[onto] = MergeProblem(onto) if merged == self.tree_of(onto) else merged
        return change.merges[onto]

    def build(self, change: Change, onto: str) -> Candidate | MergeProblem:
        tree = self.merge(change, onto)
        if isinstance(tree, MergeProblem):
            return tree
        commit = self.commit(tree, commit_message(change.submission), onto)
        self._trees[commit] = tree
        return Candidate(commit, tree, onto)

    def catch_up(self, change: Change, tip: str) -> str | None:
        """What to merge so that the work stands on `tip`, without what the user dropped from it."""
        if change.fork == tip:
            return None
        if self._repo.git.is_ancestor(change.fork, tip):
            return tip
        return self._stand_in(tip, tip, change.fork)

    def commit(self, tree: str, message: str, *parents: str) -> str:
        """A commit as the user would make it: in their name, and signed if they sign."""
        options = [*(["-S"] if self._signs else []), *_parent_options(parents)]
        try:
            return self._repo.git.run(
                "commit-tree", *options, tree, stdin=message.encode(), timeout=SIGNING_SECONDS
            )
        except GitError as error:
            if not self._signs:
                raise
            raise GitteamError(
                f"Your git signs commits, but signing did not work. {error.problem}",
                "Unlock the key, so that `git commit -S` needs no prompt, or unset commit.gpgSign.",
            ) from None

    @cached_property
    def _signs(self) -> bool:
        # commit-tree does not read this setting itself.
        setting = self._repo.git.run("config", "--type=bool", "--default=false", "commit.gpgSign")
        return setting == "true"

    def _merge(self, change: Change, onto: str) -> str | MergeProblem:
        if onto == change.fork:
            return self.tree_of(change.submission.commit)
        # A child of the fork forces it as the merge base; `--merge-base` needs git 2.40.
        sides = (self._stand_in(onto, change.fork), change.submission.commit)
        result = self._repo.tree_git.attempt(
            "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides
        )
        tree, *conflicts = os.fsdecode(result.stdout).rstrip("\0").split("\0")
        if not tree:
            raise GitError(f"`git merge-tree` failed: {os.fsdecode(result.stderr).strip()}")
        if result.returncode == 0:
            return tree
        return MergeProblem(onto, tuple(conflicts) or ("a renamed folder",))

    def _stand_in(self, commit: str, *parents: str) -> str:
        """The files of `commit` with another history. It never lands."""
        options = ("-m", f"The target at {commit}", *_parent_options(parents))
        return self._repo.git.run("commit-tree", *options, commit + "^{tree}")


def check_signing(repo: Repo) -> None:
    """Raise unless git can make a commit in the user's name, signed if they sign."""
    if not all(repo.git.optional("var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")):
        raise GitteamError(
            "git does not know who you are, so gitteam cannot commit in your name.",
            'Run `git config --global user.name "Your Name"` and '
            "`git config --global user.email you@example.com`.",
        )
    Candidates(repo).commit(repo.git.run("mktree"), "Check that commits can be made")


def _parent_options(parents: tuple[str, ...]) -> list[str]:
    return [word for parent in parents for word in ("-p", parent)]
