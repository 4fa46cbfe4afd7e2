"""Saves the work in workspaces that no process is using, and removes them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.paths import TeamPaths
from gitteam.workspace.files.slots import Slot, Slots
from gitteam.workspace.history import WorktreeHistory


@dataclass(frozen=True)
class CleanupResult:
    folder: Path
    saved_to: str | None = None
    """This branch received the workspace's unsaved work."""
    kept_because: str = ""
    """This is set if the work could not be saved, in which case the folder is still there."""


def remove_idle_workspaces(paths: TeamPaths) -> list[CleanupResult]:
    slots = Slots(paths)
    cleaned = []
    with slots.lock_idle() as idle:
        for slot in idle:
            head = slot.state.head
            try:
                _save(paths, slot)
            except GitteamError as error:
                cleaned.append(CleanupResult(slot.folder, kept_because=error.problem))
            else:
                saved_to = slot.state.branch if slot.state.head != head else None
                slots.remove(slot)
                cleaned.append(CleanupResult(slot.folder, saved_to))
    return cleaned


def save_abandoned_work(paths: TeamPaths) -> None:
    """Commit the work that killed processes left in worktrees, so any machine can resume it."""
    with Slots(paths).lock_idle() as idle:
        for slot in idle:
            if slot.state.unsaved:
                with suppress(GitteamError):  # The work then stays in the worktree.
                    _save(paths, slot)


def _save(paths: TeamPaths, slot: Slot) -> None:
    if slot.tree.is_dir():
        slot.make_folders()
        WorktreeHistory(paths.repo, slot).end()
