"""Finds the commits that a run landed. The event log ties each task to its run."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gitteam.board.board import Board
from gitteam.board.task import Landing, Task
from gitteam.config import USER
from gitteam.errors import Refused
from gitteam.events import ChangeLanded, CIFinished, RunStarted, events_of_type, tasks_of
from gitteam.git.command import Git
from gitteam.git.history import is_ancestor
from gitteam.git.refs import list_refs
from gitteam.paths import TeamPaths


@dataclass(frozen=True)
class LandedRun:
    started: RunStarted
    """If the run was resumed, this is its latest start, with the goal that it worked on."""
    commits: dict[Landing, Task]
    """The oldest comes first."""
    is_latest: bool
    """No other run has started since."""

    @property
    def target(self) -> str:
        return next(reversed(self.commits)).target


def last_landed_run(paths: TeamPaths, board: Board) -> LandedRun:
    """Return the latest run that landed something, however often it was resumed."""
    starts = events_of_type(paths.events, RunStarted)
    runs = {start.run: start for start in starts}
    tests = events_of_type(paths.events, CIFinished)
    landings = events_of_type(paths.events, ChangeLanded)
    # After a kill, a landing is logged by the next run or not at all. Its CI run is logged in time.
    run_of = {t: e.run for e in (*landings, *tests) if e.run in runs for t in tasks_of(e)}
    time_of = {t: e.time for e in (*tests, *landings) for t in tasks_of(e)}
    tasks = [task for task in board.tasks().values() if task.id in run_of]
    landed = {
        task.landing: task
        for task in sorted(tasks, key=lambda task: time_of[task.id])
        if task.landing and task.claimed_by != "person" and has_landed(paths, task)
    }
    landed = {landing: landed[landing] for landing in _parents_first(landed)}
    by_run: dict[str, list[Task]] = {}
    for task in landed.values():
        by_run.setdefault(run_of[task.id], []).append(task)
    began_as = _first_starts(starts, by_run)
    for start in reversed(starts):
        if start.run in by_run:
            first = began_as[start.run]
            commits = {c: task for c, task in landed.items() if began_as[run_of[task.id]] is first}
            return LandedRun(replace(start, goal=first.goal), commits, start is starts[-1])
    raise Refused(
        f"The log of team `{paths.team}` has no run that landed a change.",
        "`gitteam task list` shows the tasks, and `gitteam diff ID` the work of one.",
    )


def _parents_first(landings: Collection[Landing]) -> list[Landing]:
    """Put each commit after its parent. The tasks of a batch are completed in any order."""
    by_commit = {landing.commit: landing for landing in landings}
    ordered: list[Landing] = []
    for landing in landings:
        line: list[Landing] = []
        commit = landing.commit
        while found := by_commit.pop(commit, None):
            line.append(found)
            commit = found.parent
        ordered += reversed(line)
    return ordered


def _first_starts(
    starts: Sequence[RunStarted], by_run: dict[str, list[Task]]
) -> dict[str, RunStarted]:
    """Map each run to where its work began.

    A run without a goal continues the latest goal if it lands a task that was planned for that.
    """
    first: dict[str, RunStarted] = {}
    with_goal: RunStarted | None = None
    for start in starts:
        if start.run in first:
            continue
        first[start.run] = start
        if start.goal:
            with_goal = start
        elif with_goal and with_goal.target == start.target:
            planned = [task for task in by_run.get(start.run, ()) if task.created_by != USER]
            if any(with_goal.time <= task.created < start.time for task in planned):
                first[start.run] = with_goal
    return first


def stretches(landings: Iterable[Landing]) -> list[tuple[str, str]]:
    """Join commits that follow each other. Return the parent and the end of each stretch."""
    found: list[tuple[str, str]] = []
    for landing in landings:
        start = found.pop()[0] if found and found[-1][1] == landing.parent else landing.parent
        found.append((start, landing.commit))
    return found


def has_landed(paths: TeamPaths, task: Task) -> bool:
    """Also notice a landing whose process was killed before it completed the task."""
    landing = task.landing
    if not landing or task.status == "completed":
        return landing is not None
    return is_on_target(paths.repo.git, landing.commit, landing.target)


def is_on_target(git: Git, commit: str, target: str) -> bool:
    """Look at the local branch, and at what was last fetched from a remote."""
    branches = (f"refs/heads/{target}", f"refs/gitteam-remotes/*/heads/{target}")
    return any(is_ancestor(git, commit, tip) for tip in list_refs(git, *branches).values())
