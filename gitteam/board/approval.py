"""Makes an approval count only in the clone that gave it, and only for the text it was given to.

Anyone who can push could set an `approved` flag in a task file. So the file holds seals instead:
hashes of the approved fields, under a key that never leaves this clone. A task that comes from
another clone, or is edited with plain git, has no matching seal and waits for a person.
"""

import hashlib
from dataclasses import replace

from gitteam.board.task import Task

# These fields reach a model or the gate. A claim or release in another clone changes none of them.
_SEALED = (
    *("id", "title", "body", "acceptance", "type", "after", "role", "scope", "strict_scope"),
    *("plan_first", "land_with", "closes", "feedback", "merge", "submission", "summary"),
    *("base", "decision"),
)
_SEALED_IF_SET = ("answer", "only_if", "unless", "lenses", "outcome", "pull")


class Sealer:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self.clone_id = self._digest("clone")[:8]

    def sealed(self, task: Task) -> Task:
        """Return the task with this clone's seals renewed. The seals of other clones are kept."""
        seals = [seal for seal in task.seals if not seal.startswith(self.clone_id)]
        if task.approved:
            seals.append(self._task_seal(task))
        if _grants_a_change(task):
            seals.append(self._grant_seal(task))
        return replace(task, seals=tuple(sorted(seals)))

    def verified(self, task: Task) -> Task:
        """Return the task with only those approvals that this clone's seals confirm."""
        approved = self._task_seal(task) in task.seals
        if task.decision and _grants_a_change(task) and self._grant_seal(task) not in task.seals:
            task = replace(task, decision=replace(task.decision, granted=None))
        return task if task.approved == approved else replace(task, approved=approved)

    def seal_of(self, value: object) -> str:
        return f"{self.clone_id}:{self._digest(value)}"

    def _task_seal(self, task: Task) -> str:
        return self.seal_of(approved_fields(task))

    def _grant_seal(self, task: Task) -> str:
        return self.seal_of((task.id, task.decision))

    def _digest(self, value: object) -> str:
        return hashlib.blake2b(ascii(value).encode(), key=self._key, digest_size=12).hexdigest()


def approved_fields(task: Task) -> list[object]:
    # A field that is newer than the first seals counts only when it is set, so that those hold.
    newer = [(name, getattr(task, name)) for name in _SEALED_IF_SET if getattr(task, name)]
    return [*(getattr(task, name) for name in _SEALED), *newer]


def _grants_a_change(task: Task) -> bool:
    return bool(task.decision and task.decision.kind == "change" and task.decision.granted)
