"""Approval belongs to one clone and to the very words that were approved.

A task file travels between clones, so a flag in it would prove nothing. It holds seals instead:
digests under a key that never leaves this clone. Whatever arrives by another road, or is changed
on the way, lacks the seal and waits for a person.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from gitteam.board.task import Task
from gitteam.storage import file_lock, write_atomically

# All that reaches a model or the gate. Another clone may claim and release without voiding it.
_SEALED = (
    *("id", "title", "body", "acceptance", "type", "after", "role", "scope", "strict_scope"),
    *("plan_first", "land_with", "closes", "feedback", "merge", "submission", "summary"),
    *("base", "decision"),
)


class Sealer:
    def __init__(self, folder: Path) -> None:
        path = folder / "clone.key"
        with file_lock(folder / "clone.lock"):
            if not path.exists():
                write_atomically(path, os.urandom(16).hex().encode())
        self._key = path.read_bytes()[:64]
        self.clone_id = self._digest("clone")[:8]

    def sealed(self, task: Task) -> Task:
        """With this clone's seals brought up to date, and those of the others kept."""
        seals = [seal for seal in task.seals if not seal.startswith(self.clone_id)]
        if task.approved:
            seals.append(self._task_seal(task))
        if _grants_a_change(task):
            seals.append(self._grant_seal(task))
        return replace(task, seals=tuple(sorted(seals)))

    def checked(self, task: Task) -> Task:
        """With only the approvals that were given in this clone."""
        approved = self._task_seal(task) in task.seals
        if task.decision and _grants_a_change(task) and self._grant_seal(task) not in task.seals:
            task = replace(task, decision=replace(task.decision, granted=None))
        return task if task.approved == approved else replace(task, approved=approved)

    def _task_seal(self, task: Task) -> str:
        return f"{self.clone_id}:{self._digest(approved_fields(task))}"

    def _grant_seal(self, task: Task) -> str:
        return f"{self.clone_id}:{self._digest((task.id, task.decision))}"

    def _digest(self, value: object) -> str:
        return hashlib.blake2b(ascii(value).encode(), key=self._key, digest_size=12).hexdigest()


def approved_fields(task: Task) -> list[object]:
    """What an approval is about."""
    return [getattr(task, name) for name in _SEALED]


def _grants_a_change(task: Task) -> bool:
    return bool(task.decision and task.decision.kind == "change" and task.decision.granted)
