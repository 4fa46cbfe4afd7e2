"""Follows the dependencies between tasks, and checks that they can be met."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from gitteam.board.task import Task
from gitteam.errors import GitteamError


def blockers(task: Task, tasks: Mapping[str, Task]) -> list[str]:
    return [other for other in task.waits_on if _blocks(tasks.get(other), task)]


def stack_parent(task: Task, find: Callable[[str], Task | None]) -> Task | None:
    """Find the unmerged dependency whose pull request holds the work of all such dependencies."""
    unmerged = [t for t in map(find, task.after) if t and t.pull and t.status != "completed"]
    ids = {other.id for other in unmerged}
    return next((t for t in unmerged if ids <= {t.id, *reachable(t.waits_on, find)}), None)


def can_stack(task: Task, find: Callable[[str], Task | None]) -> bool:
    """Tell whether all that the task waits for is on the branch of one open pull request."""
    parent = stack_parent(task, find)
    if not (parent and parent.status == "in_review") or task.land_with:
        return False
    waiting = (name for name in task.waits_on if _blocks(find(name), task))
    return all(name in task.after and (other := find(name)) and other.pull for name in waiting)


def _blocks(other: Task | None, task: Task) -> bool:
    if other is None:
        return True
    if other.id in task.conditions:
        return other.status != "completed" or other.outcome != task.conditions[other.id]
    if other.id == task.land_with:
        return other.status not in ("in_review", "completed")
    if other.id in task.children:
        return not other.finished
    return other.status != "completed"


def why_ruled_out(task: Task, find: Callable[[str], Task | None]) -> str:
    """Say which of the task's conditions has failed, or return "" if none has."""
    for research_id, wanted in task.conditions.items():
        research = find(research_id)
        if research and research.finished and _blocks(research, task):
            result = f"answered {research.outcome}" if research.outcome else "gave no yes or no"
            if research.status == "cancelled":
                result = "was cancelled"
            return f"{task.id} was to run only if {research.id} answered {wanted}, but it {result}."
    return ""


def depth_of_dependants(tasks: Mapping[str, Task]) -> dict[str, int]:
    """Return for each task the length of the longest chain of unfinished tasks that wait on it."""
    dependants = defaultdict(list)
    for task in tasks.values():
        for other in task.waits_on:
            if other in tasks and not task.finished:
                dependants[other].append(task.id)
    order = TopologicalSorter(dependants)
    with suppress(CycleError):  # A cycle made by hand keeps depth 0; the rest is still ordered.
        order.prepare()
    depth = dict.fromkeys(tasks, 0)
    while ready := order.get_ready():
        for task_id in ready:
            depth[task_id] = max((depth[d] + 1 for d in dependants.get(task_id, ())), default=0)
        order.done(*ready)
    return depth


def reachable(ids: Iterable[str], find: Callable[[str], Task | None]) -> dict[str, Task]:
    """Return these tasks and all that they wait on, directly or not. Stop at finished tasks."""
    found: dict[str, Task] = {}
    queue = list(ids)
    while queue:
        task_id = queue.pop()
        if task_id not in found and (task := find(task_id)) and not task.finished:
            found[task_id] = task
            queue += task.waits_on
    return found


def predecessors(ids: Iterable[str], tasks: Mapping[str, Task], most: int) -> list[str]:
    """List the tasks that these come after, directly or not, the nearest first."""
    queue = list(ids)
    own = len(queue)
    for task_id in queue:
        if len(queue) >= own + most:
            break
        if task := tasks.get(task_id):
            queue += [earlier for earlier in task.after if earlier not in queue]
    return queue[own : own + most]


def check_no_cycle(tasks: Mapping[str, Task]) -> None:
    waits = {task.id: task.waits_on for task in tasks.values() if not task.finished}
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as error:
        raise GitteamError(
            f"These tasks would wait for each other: {' -> '.join(reversed(error.args[1]))}.",
            "Remove one of these dependencies.",
        ) from None


def check_partner_can_land(task: Task, find: Callable[[str], Task | None]) -> None:
    """Raise if a dependency of `task` waits for `task.land_with`, which lands only with `task`."""
    if task.land_with is None:
        return
    for other in reachable(set(task.after) - {task.land_with}, find).values():
        if task.land_with in other.after and task.land_with != other.land_with:
            raise GitteamError(
                f"These tasks would wait for each other: {task.id} -> {other.id} -> "
                f"{task.land_with}, which lands only with {task.id}.",
                "Remove one of these dependencies.",
            )


def dependency_problems(tasks: Mapping[str, Task]) -> list[str]:
    """Describe missing dependencies and cycles. Only a manual edit or a merge can cause them."""
    problems = [
        f"Task {task.id} waits for `{other}`, which is missing or broken. "
        f"Fix it with `gitteam task edit {task.id}`."
        for task in tasks.values()
        for other in task.waits_on
        if other not in tasks and not task.finished
    ]
    try:
        check_no_cycle(tasks)
    except GitteamError as error:
        problems.append(f"{error.problem} {error.fix}")
    return problems
