"""Saves the work in workspaces that no process is using, and removes them."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.errors import GitteamError, Refused
from gitteam.git.repo import Repo
from gitteam.paths import OBJECT_STORE, TeamPaths
from gitteam.workspace.files.object_store import ObjectStore
from gitteam.workspace.files.slots import Slot, Slots
from gitteam.workspace.recovery import save_slot


@dataclass(frozen=True)
class CleanupResult:
    folder: Path
    saved_to: str | None = None
    """This branch received the workspace's unsaved work."""
    kept_because: str = ""
    """This is set if the work could not be saved, in which case the folder is still there."""


def remove_idle_workspaces(paths: TeamPaths) -> list[CleanupResult]:
    cleaned = []
    for slots in Slots.everywhere(paths):
        with slots.lock_idle() as idle:
            cleaned += [_save_and_remove(paths.repo, slots, slot) for slot in idle]
        for folder in slots.unreadable():
            why = "Its state.json is damaged. `gitteam doctor --repair` sets the folder aside."
            cleaned.append(CleanupResult(folder, kept_because=why))
        ObjectStore(paths.repo, slots.folder.with_name(OBJECT_STORE)).remove()
    return cleaned


def save_abandoned_work(paths: TeamPaths) -> None:
    """Commit the work that killed processes left in worktrees, so any machine can resume it."""
    with Slots(paths).lock_idle() as idle:
        for slot in idle:
            with suppress(GitteamError):  # The work then stays in the worktree.
                save_slot(paths.repo, slot)


def wipe_abandoned_reviews(paths: TeamPaths) -> None:
    """Delete what reviewers wrote in a process that was killed."""
    slots = Slots(paths)
    for folder, state in slots.states().items():
        if state.purpose == "review" and (folder / "tree").exists():
            # If it is refused, a review in another process is using it.
            with suppress(Refused), closing(slots.lock(folder, "a review")) as slot:
                slot.wipe()


def _save_and_remove(repo: Repo, slots: Slots, slot: Slot) -> CleanupResult:
    head = slot.state.head
    try:
        save_slot(repo, slot)
    except GitteamError as error:
        return CleanupResult(slot.folder, kept_because=str(error))
    saved_to = slot.state.branch if slot.state.head != head else None
    slots.remove(slot)
    return CleanupResult(slot.folder, saved_to)
