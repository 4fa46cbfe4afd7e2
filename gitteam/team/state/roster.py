"""Who is on the team, which role a task needs, and which task each member works on."""

from itertools import count

from gitteam.board.task import Task
from gitteam.config import Config
from gitteam.team.lifecycle.schedule import role_of


def role_for(task: Task, config: Config) -> str:
    """Name the role that does a task: its own, else its assignee's, else the default one."""
    return task.role or role_of(task.assignee or "") or config.default_role


class Roster:
    """Lets at most `size` members work at once. A member is named after its role: `coder-1`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.busy: set[str] = set()
        self.latest_task: dict[str, str] = {}
        self.hired: set[str] = set()
        """The lead hired these, so its mail wakes them although they have had no task."""
        self.shut_down: set[str] = set()
        self.asked_to_shut_down: set[str] = set()
        self._declined: set[str] = set()

    @property
    def is_full(self) -> bool:
        return len(self.busy) >= self.size

    def is_available(self, member: str) -> bool:
        return not (self.is_full or member in self.busy or member in self.shut_down)

    def pick(self, task: Task, role: str) -> str | None:
        """Choose who takes a task now: its assignee, else its last owner, else anyone of `role`."""
        if task.assignee and task.assignee not in self.shut_down:
            return task.assignee if self.is_available(task.assignee) else None
        if self.is_full:
            return None
        if task.owner and role_of(task.owner) == role and self.is_available(task.owner):
            return task.owner
        return next(filter(self.is_available, (f"{role}-{number}" for number in count(1))))

    def remember_task(self, member: str, task: Task) -> None:
        self.latest_task[member] = task.id

    def start_turn(self, member: str, task: Task | None) -> None:
        self.busy.add(member)
        if task:
            self.remember_task(member, task)

    def end_turn(self, member: str) -> None:
        self.busy.discard(member)
        if member in self.asked_to_shut_down:
            self.remove(member)

    def grow(self) -> None:
        self.size += 1

    def ask_to_shut_down(self, member: str) -> bool:
        """Record the request. Returns False if the member has been asked before."""
        if member in self.asked_to_shut_down or member in self._declined:
            return False
        self.asked_to_shut_down.add(member)
        return True

    def decline_to_shut_down(self, member: str) -> None:
        self.asked_to_shut_down.discard(member)
        self._declined.add(member)

    def remove(self, member: str) -> None:
        if member not in self.shut_down:
            self.shut_down.add(member)
            self.size -= 1
        self.asked_to_shut_down.discard(member)
