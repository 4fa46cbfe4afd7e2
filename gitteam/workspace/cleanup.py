"""Removing the workspaces that nobody is using."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.workspace.files.slots import Slot, Slots
from gitteam.workspace.history import Work


@dataclass(frozen=True)
class Cleaned:
    folder: Path
    saved_to: str | None = None
    """The branch that got its unsaved work."""
    kept_because: str = ""
    """Set when the work could not be saved, and so the folder is still there."""


def remove_idle_workspaces(paths: TeamPaths) -> list[Cleaned]:
    slots = Slots(paths)
    idle = slots.idle()
    with ExitStack() as held:
        for slot in idle:
            held.callback(slot.release)
        return [_save_and_remove(paths, slots, slot) for slot in idle]


def _save_and_remove(paths: TeamPaths, slots: Slots, slot: Slot) -> Cleaned:
    head = slot.state.head
    try:
        if slot.tree.is_dir():
            slot.make_folders()
            Work(paths.repo, slot).end()
    except GitteamError as error:
        return Cleaned(slot.folder, kept_because=error.problem)
    saved_to = slot.state.branch if slot.state.head != head else None
    slots.remove(slot)
    return Cleaned(slot.folder, saved_to)
