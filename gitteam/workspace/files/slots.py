"""Manages slots: the numbered folders that hold workspaces. Several processes share them."""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from gitteam.errors import Refused
from gitteam.paths import TeamPaths
from gitteam.storage import check_version, file_lock, private_dir, sync_file_system, write_json
from gitteam.workspace.files.tree import Tree

INSTALLED_FOLDER = re.compile(r"(.*/)?(\.?venv|node_modules|[^/]*\.egg-info)/")
_VERSION = 1
_ORPHANED_GIT_SECONDS = 10
# Setting one of these says that the files are complete, so the files must reach the disk first.
_FIELDS_ABOUT_FILES = ("unsaved", "untouched_at", "setup_inputs")


@dataclass(frozen=True, kw_only=True)
class SlotState:
    version: int = _VERSION
    purpose: str
    generation: str = field(default_factory=lambda: os.urandom(8).hex())
    """This changes whenever the folders are recreated."""
    branch: str | None = None
    head: str = ""
    base: str = ""
    unsaved: bool = False
    """The files may contain work on top of `head` that is on no branch yet."""
    spoiled: bool = False
    """The slot must be wiped before reuse, because `git clean` would miss something in it."""
    untouched_at: str = ""
    """In a spare slot, the files are exactly those of this commit."""
    made_by: int = 0
    """Only this process trusts `untouched_at`: a spare that another made may be weeks old."""
    left_out: list[str] = field(default_factory=list)
    """These paths were copied or mounted from the user's checkout, and are never committed."""
    home_links: list[str] = field(default_factory=list)
    setup_inputs: str = ""
    setup_outputs: list[str] = field(default_factory=list)
    setup_ended_ns: int = 0
    relock: list[str] = field(default_factory=list)
    """These lock files conflicted in a merge, and must be regenerated."""


class Slot:
    """Holds the lock on one slot until `close` is called or this process ends."""

    def __init__(self, folder: Path, state: SlotState, lock: int) -> None:
        self.folder = folder
        self.state = state
        self._lock = lock
        self.number = int(folder.name)
        self.tree, self.home, self.empty_folder = folder / "tree", folder / "home", folder / "empty"
        self.index = folder / "index"
        self.files = Tree(self.tree)

    def update(self, **changes: Any) -> None:
        state = replace(self.state, **changes)
        if state != self.state:
            if any(changes.get(name) for name in _FIELDS_ABOUT_FILES):
                sync_file_system(self.folder)
            write_json(self.folder / "state.json", asdict(state))
            self.state = state

    def exclude(self, names: Iterable[str]) -> None:
        self.update(left_out=sorted({*self.state.left_out, *names}))

    def excluded_paths(self) -> Iterator[str]:
        """Yield the paths that must not be committed, even if the project does not ignore them."""
        yield from self.state.left_out
        for name in self.state.setup_outputs:
            status = None if name.endswith("/") else self.files.lstat(name)
            unedited = status is not None and status.st_ctime_ns <= self.state.setup_ended_ns
            if unedited or INSTALLED_FOLDER.fullmatch(name):
                yield name

    def make_folders(self) -> None:
        for folder in (self.tree, self.home, self.empty_folder):
            folder.mkdir(exist_ok=True)
        # A killed run's git process may still be running, so wait before calling its lock stale.
        index_lock, deadline = self.folder / "index.lock", time.time() + _ORPHANED_GIT_SECONDS
        while index_lock.exists() and time.time() < deadline:
            time.sleep(0.05)
        index_lock.unlink(missing_ok=True)

    def wipe(self) -> None:
        self.update(spoiled=True)
        for entry in self.folder.iterdir():
            if entry.name not in ("lock", "state.json"):
                Tree(self.folder).remove(entry.name)
        self.update(**asdict(SlotState(purpose=self.state.purpose, branch=self.state.branch)))

    def close(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)


class Slots:
    def __init__(self, paths: TeamPaths) -> None:
        self._folder = paths.workspaces
        self._lock = self._folder.parent / "slots.lock"

    def take(self, purpose: str, branch: str | None) -> Slot:
        """Lock the slot that last held `branch`, or else a free one, or else a new one."""
        with file_lock(self._lock):
            states = self._states()
            for folder, state in states.items():
                if branch and state.branch == branch:
                    if slot := _try_lock(folder):
                        return slot
                    raise Refused(
                        f"Another gitteam is working on {branch}.", "Wait for it, or stop it."
                    )
            for folder in _free_folders(states, purpose):
                if slot := _try_lock(folder):
                    if not slot.state.unsaved:
                        slot.update(branch=branch, head="", base="", relock=[])
                        return slot
                    slot.close()
        return self.create(purpose, branch)

    def create(self, purpose: str, branch: str | None) -> Slot:
        with file_lock(self._lock):
            # Projects derive ports and database names from the number, so no two teams share one.
            used = {path.name for path in self._folder.parent.glob("*/*")}
            number = next(n for n in range(1, len(used) + 2) if str(n) not in used)
            folder = private_dir(self._folder / str(number))
            write_json(folder / "state.json", asdict(SlotState(purpose=purpose, branch=branch)))
            slot = _try_lock(folder)
        assert slot, "nothing else locks a slot without the lock above"
        return slot

    def has_free(self, purpose: str) -> bool:
        with file_lock(self._lock):
            for slot in filter(None, map(_try_lock, _free_folders(self._states(), purpose))):
                slot.close()
                return True
        return False

    @contextmanager
    def lock_idle(self) -> Iterator[list[Slot]]:
        """Lock every slot that no process is using, until the block ends."""
        with ExitStack() as locks:
            with file_lock(self._lock):
                slots = filter(None, map(_try_lock, self._states()))
                idle = [locks.enter_context(closing(slot)) for slot in slots]
            yield idle

    def remove(self, slot: Slot) -> None:
        slot.wipe()
        with file_lock(self._lock):
            Tree(self._folder).remove(slot.folder.name)

    def _states(self) -> dict[Path, SlotState]:
        names = filter(str.isdigit, os.listdir(private_dir(self._folder)))
        folders = (self._folder / name for name in sorted(names, key=int))
        return {folder: state for folder in folders if (state := _read_state(folder))}


def _free_folders(states: dict[Path, SlotState], purpose: str) -> list[Path]:
    return [f for f, state in states.items() if state.purpose == purpose and not state.unsaved]


def _read_state(folder: Path) -> SlotState | None:
    """Return None if it is unreadable. The folder may then not be gitteam's, and is left alone."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = json.loads((folder / "state.json").read_bytes())
        check_version(record["version"], _VERSION, str(folder / "state.json"))
        return SlotState(**record)
    return None


def _try_lock(folder: Path) -> Slot | None:
    lock = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if state := _read_state(folder):
            return Slot(folder, state, lock)
    os.close(lock)
    return None
