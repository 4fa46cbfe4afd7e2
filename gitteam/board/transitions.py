"""Lists every way in which a task's status may change."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from gitteam.board.task import Status, Task
from gitteam.errors import Refused

Action = Literal[
    "claim",
    "release",
    "submit",
    "send_back",
    "record",
    "complete",
    "report",
    "reopen",
    "follow",
    "revise",
    "park_revision",
    "park",
    "cancel",
    "edit",
    "retry",
]


class Transition(NamedTuple):
    sources: tuple[Status, ...]
    target: Status | None  # None keeps the status.
    resets: Mapping[str, Any] = {}


_CLAIMED: tuple[Status, ...] = ("in_progress", "in_review")
_UNFINISHED: tuple[Status, ...] = ("pending", *_CLAIMED, "parked")
_NO_CLAIM = {"owner": None, "claimed_by": None}
_SET_BY_THE_BOARD = frozenset({"id", "status", "attempt", "parent", "children", "seals"})

TRANSITIONS: Mapping[Action, Transition] = {
    "claim": Transition(("pending",), "in_progress"),
    "release": Transition(_CLAIMED, "pending", _NO_CLAIM),
    "submit": Transition(("in_progress",), "in_review"),
    "send_back": Transition(("in_review",), "in_progress"),
    "record": Transition(("in_review",), None),
    # A person may cancel or release a task just as it lands. It is then completed all the same.
    "complete": Transition((*_UNFINISHED, "cancelled"), "completed"),
    "report": Transition(("in_progress",), "completed"),
    "reopen": Transition(("completed",), "pending", _NO_CLAIM),
    # A task that is in the team's pull request is completed, though that is not merged yet.
    "follow": Transition((*_UNFINISHED, "completed"), None),
    "revise": Transition(("completed",), "in_progress"),
    "park_revision": Transition(("completed",), "parked"),
    "park": Transition(("pending", *_CLAIMED), "parked"),
    "cancel": Transition(_UNFINISHED, "cancelled"),
    "edit": Transition(_UNFINISHED, None),
    "retry": Transition(
        ("parked", "cancelled"), "pending", {**_NO_CLAIM, "reason": "", "rounds": 0, "conflicts": 0}
    ),
}


def advance(task: Task, action: Action, attempt: int | None, changes: Mapping[str, Any]) -> Task:
    """Return the task as it is after `action`, or raise Refused if that is not allowed."""
    if forbidden := _SET_BY_THE_BOARD.intersection(changes):
        raise TypeError(f"only the board sets {', '.join(sorted(forbidden))}")
    transition = TRANSITIONS[action]
    if task.status not in transition.sources:
        raise _wrong_status(task, action)
    if attempt is not None and attempt != task.attempt:
        raise refusal(task, action, f"it was claimed again, by {task.owner or 'someone else'}")
    changed = replace(
        task,
        status=transition.target or task.status,
        attempt=task.attempt + 1 if action == "claim" else task.attempt,
        **{**transition.resets, **changes},
    )
    if action == "claim" and not changed.approved and changed.claimed_by != "person":
        raise refusal(task, action, "it is not approved", "`gitteam run` asks for approval.")
    if action == "complete" and changed.landing is None:
        raise refusal(task, action, "no landing is recorded")
    if action == "reopen" and task.landing:
        raise refusal(task, action, "it has landed", f"`gitteam revert {task.id}` takes it out.")
    return changed


def refusal(task: Task, action: Action, why: str, fix: str = "") -> Refused:
    return Refused(f"Cannot {action.replace('_', ' ')} {task.id}: {why}.", fix)


def _wrong_status(task: Task, action: Action) -> Refused:
    owned = f", owned by {task.owner}" if task.owner else ""
    fix = ""
    if task.status in TRANSITIONS["retry"].sources:
        fix = f"`gitteam task retry {task.id}` makes it pending again."
    elif task.status in _CLAIMED and action in ("claim", "retry"):
        fix = f"`gitteam task release {task.id}` gives up that claim."
    return refusal(task, action, f"it is {task.status.replace('_', ' ')}{owned}", fix)
