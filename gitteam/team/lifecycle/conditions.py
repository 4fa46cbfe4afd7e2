"""Cancelling the tasks that a research task's outcome rules out."""

from collections.abc import Mapping

from gitteam.board.board import Board
from gitteam.board.graph import why_ruled_out
from gitteam.board.task import Task

_BY = "gitteam"


def ruled_out(tasks: Mapping[str, Task]) -> dict[str, str]:
    """Map each waiting task whose condition has failed to the reason."""
    waiting = (task for task in tasks.values() if task.conditions and _waits(task))
    return {task.id: why for task in waiting if (why := why_ruled_out(task, tasks.get))}


def cancel_ruled_out(board: Board) -> None:
    """Cancel those tasks, and the tasks that need them."""
    for task_id, reason in ruled_out(board.tasks()).items():
        _cancel(board, task_id, reason)


def _cancel(board: Board, task_id: str, reason: str, above: tuple[str, ...] = ()) -> None:
    """Dependants go first. After a crash the condition then still leads to what is left."""
    task = board.get(task_id)
    if not _waits(task) or task.id in above:
        return
    tasks = board.tasks()
    for other in filter(_waits, tasks.values()):
        if task.id in other.after and _waits_for_alternative(other, task, tasks):
            after = tuple(name for name in board.get(other.id).after if name != task.id)
            board.apply(other.id, "edit", by=_BY, after=after)
        elif task.id in (*other.after, other.land_with):
            why = f"It needs {task.id}, which was cancelled. {reason}"
            _cancel(board, other.id, why, (*above, task.id))
    board.apply(task.id, "cancel", by=_BY, reason=reason)


def _waits_for_alternative(dependant: Task, task: Task, tasks: Mapping[str, Task]) -> bool:
    """Whether it also waits for a task that runs on the opposite outcome. Either one will do."""
    others = filter(None, map(tasks.get, dependant.after))
    return any(
        other.conditions.get(research, wanted) != wanted and not why_ruled_out(other, tasks.get)
        for other in others
        for research, wanted in task.conditions.items()
    )


def _waits(task: Task) -> bool:
    return task.status in ("pending", "parked")
