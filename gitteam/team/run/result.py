"""How a run ended, and why each task that remains could not move."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from gitteam.board.graph import blockers
from gitteam.board.task import Task
from gitteam.errors import ExitCode
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.schedule import follower_of, is_elsewhere
from gitteam.team.state.saved_work import where_work_is

_MOST_BLOCKERS_NAMED = 10


@dataclass(frozen=True)
class Remaining:
    task: Task
    why: str
    way_on: str
    """The command that would move the task on, if there is one."""
    moved: bool = True
    """The task was added or changed in this run, other than by being approved."""


@dataclass(frozen=True, kw_only=True)
class RunResult:
    exit_code: ExitCode
    target: str
    completed: tuple[Task, ...] = ()
    """The tasks that completed in this run."""
    remaining: tuple[Remaining, ...] = ()
    cost_usd: float = 0
    unpriced_tokens: int = 0
    """What models with no known price used, which `cost_usd` leaves out."""
    reason: str = ""
    """Why the run ended early, if it did."""
    lead_says: str = ""


def remaining_tasks(
    tasks: Mapping[str, Task], clone_id: str, at_start: Mapping[str, Task]
) -> tuple[Remaining, ...]:
    return tuple(
        Remaining(task, *_explain(task, tasks, clone_id), _has_moved(task, at_start.get(task.id)))
        for task in tasks.values()
        if not task.finished
    )


def _has_moved(task: Task, before: Task | None) -> bool:
    return not before or replace(before, approved=task.approved, seals=task.seals) != task


def with_place_of_work(paths: TeamPaths, remaining: tuple[Remaining, ...]) -> tuple[Remaining, ...]:
    """Add to each reason where the task's work is. Call it once the workspaces are closed."""
    begun = [item.task for item in remaining if item.task.claimed_by == "run"]
    places = where_work_is(paths, begun) if begun else {}
    return tuple(
        replace(item, why=f"{item.why}\n{place}") if (place := places.get(item.task.id)) else item
        for item in remaining
    )


def _explain(task: Task, tasks: Mapping[str, Task], clone_id: str) -> tuple[str, str]:
    """Say why a task is unfinished, and which command would move it on."""
    if is_elsewhere(task, clone_id):
        return f"{task.owner} has it in another clone.", ""
    if task.decision and task.awaits_decision:
        if task.decision.kind == "question":
            return f"It asks: {task.decision.text}", f'gitteam answer {task.id} "..."'
        why = f"Its {task.decision.kind} waits for a person. {task.decision.text}"
        return why, f"gitteam approve {task.id}"
    if task.status == "parked":
        return task.reason, f"gitteam task retry {task.id}"
    if not task.approved:
        return "It is not approved yet.", "gitteam run"
    if task.status == "pending" and (waits := blockers(task, tasks)):
        states = (
            f"{name} ({tasks[name].status.replace('_', ' ') if name in tasks else 'missing'})"
            for name in waits[:_MOST_BLOCKERS_NAMED]
        )
        more = len(waits[_MOST_BLOCKERS_NAMED:])
        return f"It waits for {', '.join(states)}{f' and {more:,} more' if more else ''}.", ""
    if task.claimed_by == "person" and task.status != "pending":
        why = f"{task.owner} has it, and lands it with `gitteam submit`."
        return why, f"gitteam task release {task.id}"
    if task.status == "in_review" and (follower := follower_of(task, tasks)):
        return f"It lands with {follower.id}.", ""
    if task.status == "pending":
        return "It has not been started.", "gitteam run"
    return task.reason or "The run ended before it was finished.", "gitteam run"
