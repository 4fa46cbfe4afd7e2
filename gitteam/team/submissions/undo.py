"""Takes back what a run landed, as one new commit. All calls block.

It is one commit because tasks build on each other, so CI may fail with only some taken back.
"""

from dataclasses import dataclass

from gitteam.board.board import Board
from gitteam.board.task import Landing, Task
from gitteam.errors import Refused
from gitteam.events import RunPaused, RunStarted, events_of_type
from gitteam.gate.base import Submission
from gitteam.gate.candidate import Candidates, Change
from gitteam.gate.prechecks import format_paths
from gitteam.git import history, objects, refs
from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle import landing as lifecycle
from gitteam.team.lifecycle.landing import BranchSubmission
from gitteam.team.lifecycle.schedule import CLAIMED
from gitteam.team.state.landed_runs import LandedRun, stretches
from gitteam.team.state.run_info import active_run, last_run
from gitteam.team.submissions.branches import refuse_if_reopened, task_id_for
from gitteam.text import headline, one_line, plural


@dataclass(frozen=True)
class Undo:
    run: LandedRun
    commits: dict[Landing, Task]
    """These commits of the run are not reverted yet. If there are none, it is undone already."""
    tip: str
    tree: str
    """These are the files of `tip` without them."""


def plan_undo(paths: TeamPaths, board: Board, run: LandedRun, tip: str) -> Undo:
    """Work out what undoing the run leaves, or raise if it cannot be undone now."""
    _refuse_while_team_works(paths, board)
    for task in run.commits.values():
        refuse_if_reopened(task)
    repo = paths.repo
    reverted = history.reverted_by(
        history.log(repo.git, f"{next(iter(run.commits)).parent}..{tip}")
    )
    commits = {each: task for each, task in run.commits.items() if each.commit not in reverted}
    tree = _tree_without(repo, list(commits), tip)
    if commits and tree == refs.tree_of(repo.git, tip):
        raise Refused(
            f"`{run.target}` no longer has the changes of run {run.started.run}.",
            "There is nothing to undo, unless they are on the remote: then pass --land.",
        )
    return Undo(run, commits, tip, tree)


def undo_submission(repo: Repo, board: Board, undo: Undo) -> BranchSubmission:
    started = undo.run.started
    what = f'"{headline(started.goal, 60)}"' if started.goal else f"run {started.run}"
    titles = "\n".join(f"- {one_line(task.title)}" for task in undo.commits.values())
    reverts = "\n".join(f"This reverts commit {each.commit}." for each in reversed(undo.commits))
    message = f"Revert {what}\n\n{titles}\n\n{reverts}"
    # With a fixed date it is the same commit each time, so a verdict or an approval holds.
    date = history.read_commit(repo.git, undo.tip).date
    git = repo.git.with_env(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    return BranchSubmission(
        task_id=_undo_id(board, undo),
        commit=objects.commit_tree(git, undo.tree, f"{message}\n", undo.tip),
        message=message,
        base=undo.tip,
        order=(
            f"Undo the last run: take its {plural(len(undo.commits), 'commit')} back out, with "
            "the tests that came with them, and keep every other commit."
        ),
    )


def finish_undo(paths: TeamPaths, board: Board, undo: Undo) -> None:
    """Record an undo that has landed, even if its process was killed just then."""
    task = board.tasks().get(_undo_id(board, undo))
    if task and task.landing and task.status == "in_review":
        lifecycle.complete(board, task, task.landing)
    # A run that was cut short would resume with its goal, and build it again.
    run = last_run(paths)
    if run and run.id == undo.run.started.run and not (run.finished or active_run(paths)):
        run.record_end(paths)


def _undo_id(board: Board, undo: Undo) -> str:
    random_part = undo.run.started.run.rpartition("-")[2]
    return task_id_for(board, f"undo-{random_part}")


def _refuse_while_team_works(paths: TeamPaths, board: Board) -> None:
    if not active_run(paths):
        return
    tasks = [task for task in board.tasks().values() if task.claimed_by == "run"]
    busy = [task.id for task in tasks if task.status in CLAIMED and not task.awaits_decision]
    if busy and not _is_paused(paths):
        raise Refused(
            f"The run is still working on {', '.join(busy)}, and may land more.",
            "Run `gitteam pause` or `gitteam stop` first.",
        )


def _is_paused(paths: TeamPaths) -> bool:
    pauses = events_of_type(paths.events, RunPaused)
    started = events_of_type(paths.events, RunStarted)[-1]
    return bool(pauses) and pauses[-1].paused and pauses[-1].time > started.time


def _tree_without(repo: Repo, landings: list[Landing], tip: str) -> str:
    candidates, result = Candidates(repo), tip
    for start, end in reversed(stretches(landings)):
        reverse = objects.commit_tree(repo.git, f"{start}^{{tree}}", "Revert\n", end)
        submission = Submission(task_id="undo", commit=reverse, message="", title="")
        merged = candidates.merge(Change(submission, fork=end), result)
        if isinstance(merged, str):
            result = objects.commit_tree(repo.git, merged, "Revert\n", result)
        elif merged.conflicts:
            ids = " ".join(each.commit[:12] for each in reversed(landings))
            raise Refused(
                "Nothing was undone: it conflicts with later commits in "
                f"{format_paths(merged.conflicts)}.",
                f"To resolve that by hand, run `git switch -c undo {tip[:12]}` and "
                f"`git revert {ids}`, and land the result with `gitteam submit undo`.",
            )
    return refs.tree_of(repo.git, result)
