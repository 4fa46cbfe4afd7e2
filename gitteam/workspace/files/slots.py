"""Manages slots: the numbered folders that hold workspaces. Several processes share them."""

import fcntl
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gitteam.clock import awake_time
from gitteam.errors import Refused
from gitteam.paths import TeamPaths
from gitteam.storage import file_lock, private_dir, sync_file_system
from gitteam.workspace.files.slot_state import (
    SlotState,
    StateCopies,
    StateReader,
    read_state,
    write_state,
)
from gitteam.workspace.files.tree import Tree

INSTALLED_FOLDER = re.compile(r"(.*/)?(\.?venv|node_modules|[^/]*\.egg-info)/")
_ORPHANED_GIT_SECONDS = 10
# Setting one of these says that the files are complete, so the files must reach the disk first.
_FIELDS_ABOUT_FILES = ("unsaved", "untouched_at", "setup_inputs")


class Slot:
    """Holds the lock on one slot until `close` is called or this process ends."""

    def __init__(self, folder: Path, state: SlotState, lock: int, copies: StateCopies) -> None:
        self.folder = folder
        self.state = state
        self._lock = lock
        self._copies = copies
        self.number = int(folder.name)
        self.tree, self.home, self.objects = folder / "tree", folder / "home", folder / "objects"
        self.index = folder / "index"
        self.files = Tree(self.tree)
        self.is_closed = False

    def update(self, **changes: Any) -> None:
        state = replace(self.state, **changes)
        if state != self.state:
            if any(changes.get(name) for name in _FIELDS_ABOUT_FILES):
                sync_file_system(self.folder)
            # After a crash between the two writes, the copy must not report work that is saved.
            if self.state.unsaved and not state.unsaved:
                self._copies.write(self.folder, state)
            write_state(self.folder, state)
            if state.unsaved:
                self._copies.write(self.folder, state)
            self.state = state

    def exclude(self, names: Iterable[str]) -> None:
        self.update(left_out=sorted({*self.state.left_out, *names}))

    def excluded_paths(self) -> Iterator[str]:
        return excluded_paths(self.state, self.files)

    def make_folders(self) -> None:
        for folder in (self.tree, self.home, self.objects):
            folder.mkdir(exist_ok=True)
        # A killed run's git process may still be running, so wait before calling its lock stale.
        index_lock, deadline = self.folder / "index.lock", awake_time() + _ORPHANED_GIT_SECONDS
        while index_lock.exists() and awake_time() < deadline:
            time.sleep(0.05)
        index_lock.unlink(missing_ok=True)

    def delete_files(self) -> None:
        self.update(spoiled=True)
        for entry in self.folder.iterdir():
            if entry.name not in ("lock", "state.json"):
                Tree(self.folder).remove(entry.name)

    def wipe(self) -> None:
        self.delete_files()
        self.update(**asdict(SlotState(purpose=self.state.purpose, branch=self.state.branch)))

    def close(self) -> None:
        self.is_closed = True
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)


class Slots:
    def __init__(self, paths: TeamPaths, folder: Path | None = None) -> None:
        self.folder = folder or paths.workspaces
        self._lock = self.folder.parent / "slots.lock"
        self._copies = StateCopies(paths)
        self._reader = StateReader()
        self._taken: dict[str, Slot] = {}
        """A large team holds hundreds, and nobody else changes those. The key is the number."""

    @classmethod
    def everywhere(cls, paths: TeamPaths) -> list["Slots"]:
        """Return the team's slots in the present data home, and in those that it used before."""
        return [cls(paths, folder) for folder in paths.workspace_folders if folder.is_dir()]

    def take(self, purpose: str, branch: str | None) -> Slot:
        """Lock the slot that last held `branch`, or else a free one, or else a new one."""
        with file_lock(self._lock):
            states = self._states()
            for folder, state in states.items():
                if branch and state.branch == branch:
                    return self.lock(folder, branch)
            for folder in _free_folders(states, purpose):
                if slot := self._try_lock(folder):
                    if not slot.state.unsaved:
                        slot.update(branch=branch, head="", base="", relock=[])
                        return slot
                    slot.close()
        return self.create(purpose, branch)

    def lock(self, folder: Path, branch: str) -> Slot:
        if slot := self._try_lock(folder):
            return slot
        raise Refused(f"Another gitteam is working on {branch}.", "Wait for it, or stop it.")

    def create(self, purpose: str, branch: str | None) -> Slot:
        with file_lock(self._lock):
            # Projects derive ports and database names from the number, so no two teams share one.
            used = {path.name for path in self.folder.parent.glob("*/*")}
            number = next(n for n in range(1, len(used) + 2) if str(n) not in used)
            folder = private_dir(self.folder / str(number))
            write_state(folder, SlotState(purpose=purpose, branch=branch))
            self._taken.pop(folder.name, None)  # A person may have deleted it while it was held.
            slot = self._try_lock(folder)
        assert slot, "nothing else locks a slot without the lock above"
        return slot

    def has_free(self, purpose: str) -> bool:
        with file_lock(self._lock):
            for slot in filter(None, map(self._try_lock, _free_folders(self._states(), purpose))):
                slot.close()
                return True
        return False

    def count(self, purpose: str) -> int:
        return sum(state.purpose == purpose for state in self.states().values())

    @contextmanager
    def lock_idle(self) -> Iterator[list[Slot]]:
        """Lock every slot that no process is using, until the block ends."""
        with ExitStack() as locks:
            with file_lock(self._lock):
                slots = filter(None, map(self._try_lock, self._states()))
                idle = [locks.enter_context(closing(slot)) for slot in slots]
            yield idle

    def remove(self, slot: Slot) -> None:
        slot.delete_files()  # If its work was lost, the copy of its state must go on saying so.
        with file_lock(self._lock):
            Tree(self.folder).remove(slot.folder.name)

    def states(self) -> dict[Path, SlotState]:
        with file_lock(self._lock):
            return self._states()

    def unreadable(self) -> list[Path]:
        """List the slots that have files, but no state that says whose they are."""
        states = self.states()
        folders = (self.folder / name for name in self._names())
        return [each for each in folders if each not in states and (each / "tree").is_dir()]

    def _names(self) -> list[str]:
        return sorted(filter(str.isdigit, os.listdir(private_dir(self.folder))), key=int)

    def _states(self) -> dict[Path, SlotState]:
        states = {}
        for name in self._names():
            if slot := self._held(name):
                states[slot.folder] = slot.state
            elif state := self._read_state(folder := self.folder / name):
                states[folder] = state
        return states

    def _held(self, name: str) -> Slot | None:
        slot = self._taken.get(name)
        return slot if slot and not slot.is_closed else None

    def _read_state(self, folder: Path) -> SlotState | None:
        """Restore it from its copy if it is damaged."""
        if state := self._reader.read(folder):
            return state
        state = self._copies.unsaved_in(folder) if (folder / "tree").is_dir() else None
        if state:
            write_state(folder, state)
        return state

    def _try_lock(self, folder: Path) -> Slot | None:
        if self._held(folder.name):
            return None
        lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if state := read_state(folder):
                slot = self._taken[folder.name] = Slot(folder, state, lock, self._copies)
                return slot
        os.close(lock)
        return None


def excluded_paths(state: SlotState, files: Tree) -> Iterator[str]:
    """Yield the paths that must not be committed, even if the project does not ignore them."""
    yield from state.left_out
    for name in state.setup_outputs:
        status = None if name.endswith("/") else files.lstat(name)
        unedited = status is not None and status.st_ctime_ns <= state.setup_ended_ns
        if unedited or INSTALLED_FOLDER.fullmatch(name):
            yield name


def _free_folders(states: dict[Path, SlotState], purpose: str) -> list[Path]:
    return [f for f, state in states.items() if state.purpose == purpose and not state.unsaved]
