"""Finds the folders in which a clone keeps its workspaces, wherever the clone has been moved to.

The clone lists its folders, and each folder names the path of its clone. When the two disagree,
the clone was either moved or copied. It was copied if the original is still at that path.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.records import read_record
from gitteam.storage import file_lock, write_json

VERSION = 1
_LIST_FILE = "gitteam/.shared/data-folders.json"
_OWNER_FILE = "owner.json"


def data_folders(git_dir: Path, data_home: Path, former_home: Path | None = None) -> list[Path]:
    """Return the clone's folder in `data_home`, and then those in its earlier data homes."""
    with file_lock((git_dir / _LIST_FILE).with_suffix(".lock")):
        listed = listed_folders(git_dir)
        known = listed or _folder_in(former_home, git_dir)
        current = data_home / (known[0].name if known else _first_name(git_dir, data_home))
        folders = list(dict.fromkeys([current, *known]))
        if any(_is_another_clones(folder, git_dir) for folder in folders):
            folders = [data_home / _new_name()]
        if set(folders) != set(listed):
            write_json(git_dir / _LIST_FILE, {"version": VERSION, "folders": [*map(str, folders)]})
        for folder in (folders[0], *filter(Path.is_dir, folders[1:])):
            if _owner(folder) != git_dir:
                write_json(folder / _OWNER_FILE, {"version": VERSION, "git_dir": str(git_dir)})
    return folders


def _folder_in(former_home: Path | None, git_dir: Path) -> list[Path]:
    folder = former_home and former_home / _first_name(git_dir, former_home)
    return [folder] if folder and folder.is_dir() else []


def _first_name(git_dir: Path, data_home: Path) -> str:
    """Name the folder of a clone that lists none: it is new, upgraded, or has lost its list."""
    by_path = _name_by_path(git_dir)
    if not _has_used_workspaces(git_dir, data_home / by_path):
        return _new_name()
    owned = [file for file in data_home.glob(f"*/{_OWNER_FILE}") if _owner(file.parent) == git_dir]
    if owned:
        return max(owned, key=os.path.getmtime).parent.name
    for path in (git_dir, *_paths_moved_from(git_dir)):
        if (data_home / _name_by_path(path)).is_dir():
            return _name_by_path(path)
    return by_path


def _name_by_path(git_dir: Path) -> str:
    """Return the name that version 0.1 gave the folder."""
    return hashlib.sha256(os.fsencode(git_dir)).hexdigest()[:12]


def _paths_moved_from(git_dir: Path) -> list[Path]:
    """Version 0.1 stored the clone's path only as part of the paths of its CI logs."""
    earlier: list[Path] = []
    for file in sorted(git_dir.glob("gitteam/.shared/green/*.json"), key=os.path.getmtime):
        with suppress(Damaged):
            if record := read_record(file, VERSION, {"log": str}):
                earlier.insert(0, Path(record["log"].rpartition("/gitteam/")[0]))
    return [path for path in dict.fromkeys(earlier) if not any(path.glob("gitteam/*/run.json"))]


def _new_name() -> str:
    return os.urandom(6).hex()


def _has_used_workspaces(git_dir: Path, folder: Path) -> bool:
    """Tell a clone that has worked here from a fresh one at the same path."""
    if any(git_dir.glob("gitteam/*/run.json")) or any(git_dir.glob("gitteam/*/transcripts/task-*")):
        return True
    worktrees = git_dir.glob("worktrees/*/gitdir")  # These include those of `gitteam task start`.
    return any(os.fsencode(folder) in each.read_bytes() for each in worktrees)


def _is_another_clones(folder: Path, git_dir: Path) -> bool:
    owner = _owner(folder)
    if not owner or not owner.is_dir() or owner.samefile(git_dir):
        return False
    return folder.name in (each.name for each in listed_folders(owner))


def listed_folders(git_dir: Path) -> list[Path]:
    with suppress(Damaged):
        if record := read_record(git_dir / _LIST_FILE, VERSION, {"folders": list}):
            return [Path(each) for each in record["folders"] if isinstance(each, str)]
    return []


def _owner(folder: Path) -> Path | None:
    with suppress(Damaged):
        if record := read_record(folder / _OWNER_FILE, VERSION, {"git_dir": str}):
            return Path(record["git_dir"])
    return None
