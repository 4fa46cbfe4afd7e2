"""Compares the commits that gitteam landed with the proof on its boards."""

from collections import defaultdict
from dataclasses import dataclass

from gitteam.board.board import Board
from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.git import history, refs
from gitteam.git.command import GitFailed
from gitteam.git.history import TASK_TRAILER
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.team.state.landed_runs import is_on_target

_GREEN = ("green", "flaky", "remembered")


@dataclass(frozen=True)
class Verified:
    commit: str
    subject: str
    task_id: str
    landing: Landing | None
    mismatch: str


def verify(repo: Repo, revisions: str) -> list[Verified]:
    """Check each task that a commit in `revisions` names in a trailer."""
    try:
        commits = history.log(repo.git, revisions, trailer=TASK_TRAILER)
    except GitFailed:
        fix = "Give a range such as v1.0..main."
        raise GitteamError(f"`{revisions}` names no commits.", fix) from None
    proofs: defaultdict[str, list[Landing]] = defaultdict(list)
    for ref in refs.list_refs(repo.git, "refs/heads/gitteam/*/board"):
        for task in Board(TeamPaths(repo, ref.split("/")[-2])).tasks().values():
            if task.landing:
                proofs[task.id].append(task.landing)
    results = []
    later_trees: set[str] = set()
    for commit in commits:
        for task_id in commit.trailer_values:
            landing = _closest(proofs[task_id], commit)
            mismatch = _mismatch(landing, commit.tree) or _cut_short(repo, landing, later_trees)
            results.append(Verified(commit.id, commit.subject, task_id, landing, mismatch))
        later_trees.add(commit.tree)
    return results


def _closest(proofs: list[Landing], commit: history.Commit) -> Landing | None:
    # Teams may use the same id, and a commit that was only reworded keeps its proof.
    return min(proofs, key=lambda p: (p.commit != commit.id, p.tree != commit.tree), default=None)


def _cut_short(repo: Repo, landing: Landing | None, later_trees: set[str]) -> str:
    """A commit that was tested only as part of a batch needs the batch's last commit after it."""
    if not (landing and landing.batch_commit) or landing.batch_tree in later_trees:
        return ""
    if is_on_target(repo.git, landing.batch_commit, landing.target):
        return ""
    return f"the last commit of its batch, {landing.batch_commit[:12]}, is not on {landing.target}"


def _mismatch(landing: Landing | None, tree: str) -> str:
    if landing is None:
        return "no board here records its landing"
    if landing.tree != tree:
        known = "its batch had" if landing.batch_commit else "CI tested"
        return f"its tree is {tree[:12]}, but {known} {landing.tree[:12]}"
    if landing.ci_outcome not in _GREEN:
        return f"CI was {landing.ci_outcome}"
    if landing.verdict != "SHIP":
        return f"the verdict was {landing.verdict}"
    return ""
