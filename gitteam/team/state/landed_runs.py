"""Finds the commits that a run landed. The event log ties each task to its run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gitteam.board.board import Board
from gitteam.board.task import Landing, Task
from gitteam.config import USER
from gitteam.errors import Refused
from gitteam.events import ChangeLanded, CIFinished, RunStarted, events_of_type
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
    run_of = {event.task_id: event.run for event in (*landings, *tests) if event.run in runs}
    time_of = {event.task_id: event.time for event in (*tests, *landings)}
    tasks = [task for task in board.tasks().values() if task.id in run_of]
    landed = {
        task.landing: task
        for task in sorted(tasks, key=lambda task: time_of[task.id])
        if task.landing and task.claimed_by != "person" and has_landed(paths, task)
    }
    tasks_of: dict[str, list[Task]] = {}
    for task in landed.values():
        tasks_of.setdefault(run_of[task.id], []).append(task)
    began_as = _first_starts(starts, tasks_of)
    for start in reversed(starts):
        if start.run in tasks_of:
            first = began_as[start.run]
            commits = {c: task for c, task in landed.items() if began_as[run_of[task.id]] is first}
            return LandedRun(replace(start, goal=first.goal), commits, start is starts[-1])
    raise Refused(
        f"The log of team `{paths.team}` has no run that landed a change.",
        "`gitteam task list` shows the tasks, and `gitteam diff ID` the work of one.",
    )


def _first_starts(
    starts: Sequence[RunStarted], tasks_of: dict[str, list[Task]]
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
            planned = [task for task in tasks_of.get(start.run, ()) if task.created_by != USER]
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
    git, landing = paths.repo.git, task.landing
    if not landing or task.status == "completed":
        return landing is not None
    branches = (f"refs/heads/{landing.target}", f"refs/gitteam-remotes/*/heads/{landing.target}")
    return any(is_ancestor(git, landing.commit, tip) for tip in list_refs(git, *branches).values())
