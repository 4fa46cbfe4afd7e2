"""Remembers which waiting tasks the person has left for later."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gitteam.board.task import Decision, Task


@dataclass
class LeftTasks:
    """A task counts as left until it is tried again or asks something else."""

    person_is_gone: bool = False
    _left: set[tuple[str, int, Decision | None]] = field(default_factory=set)

    def add(self, tasks: Iterable[Task]) -> None:
        self._left.update((task.id, task.attempt, task.decision) for task in tasks)

    def __contains__(self, task: Task) -> bool:
        return self.person_is_gone or (task.id, task.attempt, task.decision) in self._left
