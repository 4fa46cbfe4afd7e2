"""Questions about tasks: which can start, who holds them, and which land together."""

import re
from collections.abc import Iterable, Iterator, Mapping

from gitteam.board.graph import blockers, can_stack, depth_of_dependants
from gitteam.board.task import Task

CLAIMED = ("in_progress", "in_review")


def role_of(member: str) -> str:
    """Return the role in a teammate's name: `coder` for `coder-1`."""
    return member.rpartition("-")[0]


def is_ours(task: Task, clone_id: str) -> bool:
    """Whether a run in this clone, and not a person, holds the task's claim."""
    return task.status in CLAIMED and task.claimed_by == "run" and task.clone == clone_id


def is_elsewhere(task: Task, clone_id: str) -> bool:
    """Whether someone in another clone holds the task's claim."""
    return task.status in CLAIMED and task.clone != clone_id


def open_here(tasks: Mapping[str, Task], clone_id: str) -> list[Task]:
    """List the unfinished tasks that this clone could work on."""
    return [t for t in tasks.values() if not t.finished and not is_elsewhere(t, clone_id)]


def ready_tasks(tasks: Mapping[str, Task], *, may_stack: bool = False) -> Iterator[Task]:
    """Yield the tasks that may start, in the order in which they should.

    Tasks that were started before come first, then those on which the longest chain of other
    tasks waits, then the oldest. With `may_stack`, a task can start on an unmerged pull request.
    """
    pending = [task for task in tasks.values() if task.status == "pending" and task.approved]
    pending = [task for task in pending if task.claimed_by != "person"]
    depth = depth_of_dependants(tasks) if any(t.after or t.land_with for t in pending) else {}
    pending.sort(key=lambda task: (task.attempt == 0, -depth.get(task.id, 0)))
    free = (task for task in pending if not task.awaits_decision)
    return (t for t in free if not blockers(t, tasks) or (may_stack and can_stack(t, tasks.get)))


def collides(task: Task, claimed: Iterable[Task]) -> bool:
    """Whether the task's scope overlaps that of a claimed task that is not waiting or held."""
    return any(
        scopes_overlap(task.scope, other.scope)
        for other in claimed
        if not (other.awaits_decision or other.reason or task.land_with == other.id)
    )


def scopes_overlap(first: Iterable[str], second: Iterable[str]) -> bool:
    """Whether two lists of globs may match one path, going by their text before any wildcard."""
    prefixes = [_prefix(pattern) for pattern in second]
    return any(a.startswith(b) or b.startswith(a) for a in map(_prefix, first) for b in prefixes)


def _prefix(pattern: str) -> str:
    literal, *wildcard = re.split(r"[*?\[]", pattern.removeprefix("./").lstrip("/"), maxsplit=1)
    return literal if wildcard else literal.rstrip("/") + "/"


def follower_of(task: Task, tasks: Mapping[str, Task]) -> Task | None:
    """Find the unfinished task that names this one in `land_with`, and so will land it."""
    return next((t for t in tasks.values() if t.land_with == task.id and not t.finished), None)


def partners_of(task: Task, tasks: Mapping[str, Task]) -> list[Task]:
    """List the submitted tasks that land with this one, following `land_with` from it."""
    partners = []
    while (partner := tasks.get(task.land_with or "")) and partner.status == "in_review":
        partners.append(partner)
        task = partner
    return partners
