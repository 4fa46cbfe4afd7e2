"""Collects the tasks that an import will add, and what the person should be told."""

from dataclasses import dataclass, field

from gitteam.board.task import Task
from gitteam.errors import GitteamError

MAX_TASKS = 50_000
MAX_DEPENDENCIES = 200_000


@dataclass
class Import:
    tasks: list[Task] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    """Each names work or order that the files have and the tasks do not."""
    _dependencies: int = 0

    def add(self, task: Task) -> None:
        self.tasks.append(task)
        self._dependencies += len(task.after)
        check_limit(len(self.tasks), MAX_TASKS, "tasks")
        check_limit(self._dependencies, MAX_DEPENDENCIES, "dependencies")


def check_limit(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise GitteamError(
            f"This import is over the limit of {limit:,} {things}, so nothing was added.",
            "Split it, and import each part separately.",
        )
