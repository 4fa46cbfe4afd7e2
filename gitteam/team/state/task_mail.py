"""What a message says about the task that it concerns."""

from typing import Any

from gitteam.board.task import Task


def about_task(task: Task) -> dict[str, Any]:
    return {
        "task_id": task.id,
        "task_type": task.type,
        "dependencies": task.after,
        "acceptance_criteria": task.acceptance,
        "status": task.status,
    }
