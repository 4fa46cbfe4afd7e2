"""What is stored about a slot: its `state.json`, and for a task a copy in the git directory.

The copy restores a damaged `state.json`. If the slot itself is lost, it shows that work was lost.
"""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gitteam.errors import Damaged
from gitteam.paths import TeamPaths
from gitteam.records import Shape, from_record, read_record
from gitteam.storage import write_json

_VERSION = 1
_NEVER_DEFAULTED: Shape = {"generation": str, "head": str, "unsaved": bool}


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
    used_by: str = ""
    """This tells whose commands have run here: a commit's, or agents'. It is empty if unknown."""
    left_out: list[str] = field(default_factory=list)
    """These paths were copied or mounted from the user's checkout, and are never committed."""
    home_links: list[str] = field(default_factory=list)
    setup_inputs: str = ""
    setup_outputs: list[str] = field(default_factory=list)
    setup_ended_ns: int = 0
    relock: list[str] = field(default_factory=list)
    """These lock files conflicted in a merge, and must be regenerated."""
    unmerged: list[str] = field(default_factory=list)
    """The index entries of the conflicts that the sandbox's git shows as unmerged paths."""
    readable_commits: list[str] = field(default_factory=list)
    """The sandbox's git can also read these, such as the work of the task's subagents."""
    over_cap_since_ns: int = 0
    bytes_to_keep: int = 0
    """Over the disk cap, nothing is saved until the files changed since then are this small."""


class StateCopy(NamedTuple):
    folder: Path
    state: SlotState


def read_state(folder: Path) -> SlotState | None:
    """Return None if it is unreadable. The folder may then not be gitteam's, and is left alone."""
    with suppress(OSError, Damaged):
        record = read_record(folder / "state.json", _VERSION, _NEVER_DEFAULTED)
        return from_record(SlotState, record)
    return None


def write_state(folder: Path, state: SlotState) -> None:
    write_json(folder / "state.json", vars(state))


class StateReader:
    """Reads a slot's state again only if its file has changed. A large team has hundreds."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[tuple[int, ...], SlotState | None]] = {}

    def read(self, folder: Path) -> SlotState | None:
        try:
            status = os.stat(f"{folder}/state.json")
        except OSError:
            return None
        version = (status.st_ino, status.st_ctime_ns, status.st_size)
        known_version, state = self._known.get(folder, (None, None))
        if version != known_version or not state:
            state = read_state(folder)
            self._known[folder] = (version, state)
        return state


class StateCopies:
    def __init__(self, paths: TeamPaths) -> None:
        self._folder = paths.state / "workspaces"
        self._branch_prefix = paths.task_branch("")

    def read(self, branch: str) -> StateCopy | None:
        return _read_copy(self._file(branch))

    def write(self, folder: Path, state: SlotState) -> None:
        if state.branch and state.branch.startswith(self._branch_prefix):
            write_json(self._file(state.branch), {**vars(state), "folder": str(folder)})

    def forget(self, branch: str) -> None:
        self._file(branch).unlink(missing_ok=True)

    def unsaved_in(self, folder: Path) -> SlotState | None:
        """Return the state of the task that has unsaved work in this slot, if one has."""
        newest_first = sorted(self._folder.glob("*.json"), key=_changed_at, reverse=True)
        for copy in filter(None, map(_read_copy, newest_first)):
            # Only the clone, the team and the number count, since the data home may have moved.
            if copy.state.unsaved and copy.folder.parts[-3:] == folder.parts[-3:]:
                return copy.state
        return None

    def _file(self, branch: str) -> Path:
        return self._folder / f"{branch.removeprefix(self._branch_prefix)}.json"


def _read_copy(file: Path) -> StateCopy | None:
    with suppress(Damaged):  # The slot's own state still shows whose work it holds.
        record = read_record(file, _VERSION, {**_NEVER_DEFAULTED, "folder": str})
        if record and (state := from_record(SlotState, record)):
            return StateCopy(Path(record["folder"]), state)
    return None


def _changed_at(file: Path) -> float:
    with suppress(FileNotFoundError):
        return file.stat().st_mtime
    return 0
