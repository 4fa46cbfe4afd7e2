"""How a run ended, and why each task that remains could not move."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from gitteam.board.graph import blockers
from gitteam.board.task import Task
from gitteam.errors import ExitCode
from gitteam.paths import TeamPaths
from gitteam.team.lifecycle.schedule import follower_of, is_elsewhere
from gitteam.team.state.saved_work import where_work_is


@dataclass(frozen=True)
class Remaining:
    task: Task
    why: str
    way_on: str
    """The command that would move the task on, if there is one."""


@dataclass(frozen=True, kw_only=True)
class RunResult:
    exit_code: ExitCode
    target: str
    completed: tuple[Task, ...] = ()
    """The tasks that completed in this run."""
    remaining: tuple[Remaining, ...] = ()
    cost_usd: float = 0
    reason: str = ""
    """Why the run ended early, if it did."""
    lead_says: str = ""


def remaining_tasks(tasks: Mapping[str, Task], clone_id: str) -> tuple[Remaining, ...]:
    return tuple(
        Remaining(t, *_explain(t, tasks, clone_id)) for t in tasks.values() if not t.finished
    )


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
            for name in waits
        )
        return f"It waits for {', '.join(states)}.", ""
    if task.claimed_by == "person" and task.status != "pending":
        why = f"{task.owner} has it, and lands it with `gitteam submit`."
        return why, f"gitteam task release {task.id}"
    if task.status == "in_review" and (follower := follower_of(task, tasks)):
        return f"It lands with {follower.id}.", ""
    if task.status == "pending":
        return "It has not been started.", "gitteam run"
    return task.reason or "The run ended before it was finished.", "gitteam run"
