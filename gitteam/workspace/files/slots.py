"""The numbered folders that workspaces live in. Several processes share them."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from gitteam.errors import Refused
from gitteam.paths import TeamPaths
from gitteam.storage import check_version, file_lock, private_dir, write_json
from gitteam.workspace.files.tree import remove_folder

_VERSION = 1
_ORPHANED_GIT_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class SlotState:
    version: int = _VERSION
    purpose: str
    generation: str = field(default_factory=lambda: os.urandom(8).hex())
    """Changes when the folders are made anew."""
    branch: str | None = None
    head: str = ""
    base: str = ""
    unsaved: bool = False
    """The files are `head` plus work that may be on no branch."""
    spoiled: bool = False
    """It holds something that `git clean` would miss."""
    untouched_at: str = ""
    """A spare's files are exactly this commit."""
    made_by: int = 0
    """The process that made the spare. For any other, it may have lain about for weeks."""
    left_out: list[str] = field(default_factory=list)
    """What was lent, copied or mounted."""
    home_links: list[str] = field(default_factory=list)
    setup_inputs: str = ""
    setup_outputs: list[str] = field(default_factory=list)
    setup_ended_ns: int = 0
    relock: list[str] = field(default_factory=list)
    """Lock files that a merge left to regenerate."""


class Slot:
    """Locked from when it is made until `release`, or the end of this process."""

    def __init__(self, folder: Path, state: SlotState, lock: int) -> None:
        self.folder = folder
        self.state = state
        self._lock = lock
        self.number = int(folder.name)
        self.tree, self.home, self.git_view = folder / "tree", folder / "home", folder / "git"
        self.index = folder / "index"

    def update(self, **changes: Any) -> None:
        state = replace(self.state, **changes)
        if state != self.state:
            write_json(self.folder / "state.json", asdict(state))
            self.state = state

    def make_folders(self) -> None:
        for folder in (self.tree, self.home, self.git_view):
            folder.mkdir(exist_ok=True)
        # The git of a killed run ends by itself. Only a lock that outlasts it is stale.
        index_lock, deadline = self.folder / "index.lock", time.time() + _ORPHANED_GIT_SECONDS
        while index_lock.exists() and time.time() < deadline:
            time.sleep(0.05)
        index_lock.unlink(missing_ok=True)

    def wipe(self) -> None:
        self.update(spoiled=True)
        for entry in self.folder.iterdir():
            if entry.name not in ("lock", "state.json"):
                remove_folder(entry)
        self.update(**asdict(SlotState(purpose=self.state.purpose, branch=self.state.branch)))

    def release(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)


class Slots:
    def __init__(self, paths: TeamPaths) -> None:
        self._folder = paths.workspaces
        self._lock = self._folder.parent / "slots.lock"

    def take(self, purpose: str, branch: str | None) -> Slot | None:
        """The slot that last held `branch`, or else any that is free."""
        with file_lock(self._lock):
            states = dict(self._states())
            for folder, state in states.items():
                if branch and state.branch == branch:
                    if slot := _locked(folder):
                        return slot
                    raise Refused(
                        f"Another gitteam is working on {branch}.", "Wait for it, or stop it."
                    )
            for folder in self._free(states, purpose):
                if slot := _locked(folder):
                    if not slot.state.unsaved:
                        slot.update(branch=branch, head="", base="", relock=[])
                        return slot
                    slot.release()
        return None

    def create(self, purpose: str, branch: str | None) -> Slot:
        with file_lock(self._lock):
            # Numbers name databases and ports, so the teams of a repository share one series.
            used = {path.name for path in self._folder.parent.glob("*/*")}
            number = next(n for n in range(1, len(used) + 2) if str(n) not in used)
            folder = private_dir(self._folder / str(number))
            write_json(folder / "state.json", asdict(SlotState(purpose=purpose, branch=branch)))
            slot = _locked(folder)
        assert slot, "nothing else locks a slot without the lock above"
        return slot

    def has_free(self, purpose: str) -> bool:
        with file_lock(self._lock):
            for slot in filter(None, map(_locked, self._free(dict(self._states()), purpose))):
                slot.release()
                return True
        return False

    def idle(self) -> list[Slot]:
        with file_lock(self._lock):
            return [slot for folder, _ in self._states() if (slot := _locked(folder))]

    def remove(self, slot: Slot) -> None:
        slot.wipe()
        with file_lock(self._lock):
            remove_folder(slot.folder)

    def _states(self) -> Iterator[tuple[Path, SlotState]]:
        names = filter(str.isdigit, os.listdir(private_dir(self._folder)))
        for folder in (self._folder / name for name in sorted(names, key=int)):
            if state := _read_state(folder):
                yield folder, state

    @staticmethod
    def _free(states: dict[Path, SlotState], purpose: str) -> list[Path]:
        return [f for f, state in states.items() if state.purpose == purpose and not state.unsaved]


def _read_state(folder: Path) -> SlotState | None:
    """A folder without a state that can be read is not known to be gitteam's, and is left alone."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = json.loads((folder / "state.json").read_bytes())
        check_version(record["version"], _VERSION, str(folder / "state.json"))
        return SlotState(**record)
    return None


def _locked(folder: Path) -> Slot | None:
    lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if state := _read_state(folder):
            return Slot(folder, state, lock)
    os.close(lock)
    return None
