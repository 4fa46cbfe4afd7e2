"""Which pending task starts next."""

import re
from collections.abc import Iterable, Iterator, Mapping

from gitteam.board.graph import blockers, depth_of_dependants
from gitteam.board.task import Task


def ready_tasks(tasks: Mapping[str, Task]) -> Iterator[Task]:
    """Those that may start: work that came back first, then the longest chain, then the oldest."""
    pending = [task for task in tasks.values() if task.status == "pending" and task.approved]
    depth = depth_of_dependants(tasks) if any(t.after or t.land_with for t in pending) else {}
    pending.sort(key=lambda task: (task.attempt == 0, -depth.get(task.id, 0)))
    return (task for task in pending if not task.awaits_decision and not blockers(task, tasks))


def collides(task: Task, live: Iterable[Task]) -> bool:
    """Whether `task` may write where a task that is still moving writes."""
    return any(
        scopes_overlap(task.scope, other.scope)
        for other in live
        if not (other.awaits_decision or other.reason or task.land_with == other.id)
    )


def scopes_overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    """Judged by what comes before each pattern's first wildcard."""
    stems = [_stem(pattern) for pattern in second]
    return any(a.startswith(b) or b.startswith(a) for a in map(_stem, first) for b in stems)


def _stem(pattern: str) -> str:
    literal, *wildcard = re.split(r"[*?\[]", pattern.removeprefix("./").lstrip("/"), maxsplit=1)
    return literal if wildcard else literal.rstrip("/") + "/"


def follower_of(task: Task, tasks: Mapping[str, Task]) -> Task | None:
    """The unfinished task that will carry `task` through the gate."""
    return next((t for t in tasks.values() if t.land_with == task.id and not t.finished), None)


def partners_of(task: Task, tasks: Mapping[str, Task]) -> list[Task]:
    """The submitted tasks that land with `task`, nearest first."""
    partners = []
    while (partner := tasks.get(task.land_with or "")) and partner.status == "in_review":
        partners.append(task := partner)
    return partners
