"""Withdrawing the task of an issue that has left the queue, and taking it again."""

from gitteam.board.board import Board
from gitteam.board.task import Task

_WITHDRAWN = "Withdrawn: "


def withdraw(board: Board, task: Task, why: str) -> Task:
    def is_unchanged(now: Task) -> bool:
        return (now.landing, now.pull) == (task.landing, task.pull)

    return board.apply(task.id, "cancel", by="gitteam", check=is_unchanged, reason=_WITHDRAWN + why)


def is_withdrawn(task: Task) -> bool:
    return task.status == "cancelled" and task.reason.startswith(_WITHDRAWN)


def take_again(board: Board, task: Task, title: str, body: str) -> Task:
    """Go on from the work that was done, with the issue's text as it is now, once approved."""
    return board.apply(task.id, "retry", by="gitteam", title=title, body=body, approved=False)
