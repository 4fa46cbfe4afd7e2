"""Who is on the team, and which task each member has in hand."""

from itertools import count


def role_of(member: str) -> str:
    return member.rpartition("-")[0]


class Roster:
    """At most `size` members work at once. A member is named by its role: `coder-1`."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.busy: dict[str, str | None] = {}
        self.latest: dict[str, str] = {}
        """Each member's current task, or its last one."""
        self.retired: set[str] = set()
        self.asked_to_leave: set[str] = set()
        self.declined_to_leave: set[str] = set()

    @property
    def free(self) -> int:
        return self.size - len(self.busy)

    def available(self, member: str) -> bool:
        return self.free > 0 and member not in self.busy and member not in self.retired

    def pick(self, role: str, assignee: str | None, owner: str | None) -> str | None:
        """Who takes a task now: its assignee, else its last owner, else any member of its role."""
        if assignee and assignee not in self.retired:
            return assignee if self.available(assignee) else None
        if self.free <= 0:
            return None
        if owner and role_of(owner) == role and self.available(owner):
            return owner
        return next(name for n in count(1) if self.available(name := f"{role}-{n}"))

    def take(self, member: str, task_id: str | None) -> None:
        self.busy[member] = task_id
        if task_id:
            self.latest[member] = task_id

    def leave(self, member: str) -> None:
        del self.busy[member]

    def retire(self, member: str) -> None:
        if member not in self.retired:
            self.retired.add(member)
            self.size -= 1
        self.asked_to_leave.discard(member)
