"""Compares the commits that gitteam landed with the proof on its boards."""

from dataclasses import dataclass

from gitteam.board.board import Board
from gitteam.board.task import Landing
from gitteam.errors import GitteamError
from gitteam.gate.message import TASK_TRAILER
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths

_GREEN = ("green", "flaky", "remembered")


@dataclass(frozen=True, kw_only=True)
class Verified:
    commit: str
    subject: str
    task_id: str
    landing: Landing | None
    mismatch: str = ""


def verify(repo: Repo, revisions: str) -> list[Verified]:
    """One entry for each task that a commit in `revisions` names in a trailer."""
    listed = repo.git.optional(
        "log",
        "-z",
        f"--format=%H%n%T%n%(trailers:key={TASK_TRAILER},valueonly,separator=%x20)%n%s",
        *("--end-of-options", revisions, "--"),
    )
    if listed is None:
        raise GitteamError(f"`{revisions}` names no commits.", "Give a range such as v1.0..main.")
    proofs: dict[str, list[Landing]] = {}
    for team in team_names(repo):
        for task in Board(TeamPaths(repo, team)).tasks().values():
            if task.landing:
                proofs.setdefault(task.id, []).append(task.landing)
    results = []
    for entry in filter(None, listed.split("\0")):
        commit, tree, task_ids, subject = entry.split("\n", 3)
        for task_id in task_ids.split():
            candidates = proofs.get(task_id, [])
            # Teams may use the same id, and a commit that was only reworded keeps its proof.
            landing = min(
                candidates, key=lambda p: (p.commit != commit, p.tree != tree), default=None
            )
            results.append(
                Verified(
                    commit=commit,
                    subject=subject,
                    task_id=task_id,
                    landing=landing,
                    mismatch=_mismatch(landing, tree),
                )
            )
    return results


def team_names(repo: Repo) -> list[str]:
    refs = repo.git.run("for-each-ref", "--format=%(refname)", "refs/heads/gitteam/*/board")
    return [ref.split("/")[-2] for ref in refs.splitlines()]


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
