"""Merges a change onto another commit, with no worktree. It blocks."""

from gitteam.git.config import GITTEAM_IDENTITY
from gitteam.git.merges import MergedTree, merge_tree, needs_merge_in_parts
from gitteam.git.objects import commit_tree
from gitteam.git.repo import Repo
from gitteam.workspace.files.conversion import merging_git


def merge_change(repo: Repo, fork: str, commit: str, onto: str) -> MergedTree:
    """Apply `fork..commit` to the files of `onto`, whatever history the two share."""
    # A child of the fork forces it as the merge base; `--merge-base` needs git 2.40.
    target = unsigned_commit(repo, f"{onto}^{{tree}}", f"The target at {onto}", fork)
    in_parts = needs_merge_in_parts(repo, target, commit)
    # Markers show these names, which git resolves as it does the output of `git describe`.
    names = (f"target-0-g{target}", f"change-0-g{commit}")
    with merging_git(repo, onto, in_parts=in_parts) as git:
        return merge_tree(git, *names, in_parts=in_parts)


def unsigned_commit(repo: Repo, tree: str, message: str, *parents: str) -> str:
    """Make a commit in gitteam's name, for one that never lands."""
    return commit_tree(repo.git.with_settings(*GITTEAM_IDENTITY), tree, message, *parents)
