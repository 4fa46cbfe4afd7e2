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
    return [_check(c, task_id, proofs[task_id]) for c in commits for task_id in c.trailer_values]


def _check(commit: history.Commit, task_id: str, proofs: list[Landing]) -> Verified:
    # Teams may use the same id, and a commit that was only reworded keeps its proof.
    landing = min(
        proofs, key=lambda p: (p.commit != commit.id, p.tree != commit.tree), default=None
    )
    return Verified(commit.id, commit.subject, task_id, landing, _mismatch(landing, commit.tree))


def _mismatch(landing: Landing | None, tree: str) -> str:
    if landing is None:
        return "no board here records its landing"
    if landing.tree != tree:
        return f"its tree is {tree[:12]}, but CI tested {landing.tree[:12]}"
    if landing.ci_outcome not in _GREEN:
        return f"CI was {landing.ci_outcome}"
    if landing.verdict != "SHIP":
        return f"the verdict was {landing.verdict}"
    return ""
