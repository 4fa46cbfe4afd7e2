"""Forces git's folders to disk. `core.fsync` covers a file's content, but not its name."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gitteam.git.command import Git
from gitteam.storage import sync_path

# A file's time comes from a clock that runs a few milliseconds behind.
_STARTED_NS = time.time_ns() - 20_000_000
_synced_versions: dict[str, int] = {}


def sync_new_objects(git: Git) -> None:
    if git.common_dir:
        objects = git.common_dir / "objects"
        for folder in (str(objects), *(f"{objects}/{name}" for name in os.listdir(objects))):
            _sync_if_changed(folder)


def sync_folders(folders: Iterable[str]) -> None:
    """Sync folders that the caller has just changed, so that `sync_new_objects` need not."""
    for folder in folders:
        with suppress(FileNotFoundError):  # `git gc` has packed what it held.
            changed = os.stat(folder).st_mtime_ns
            sync_path(folder)
            _synced_versions[folder] = changed


def sync_ref(git: Git, ref: str) -> None:
    """Sync the folder that holds `ref`, and those above it if git has just made them."""
    if not git.common_dir:
        return
    if (git.common_dir / "reftable").is_dir():
        sync_path(git.common_dir / "reftable")
        return
    folder, *above = Path(ref).parents[:-1]
    with suppress(FileNotFoundError):  # git writes nothing if a packed ref does not change.
        sync_path(git.common_dir / folder)
    for each in above:
        _sync_if_changed(str(git.common_dir / each))


def _sync_if_changed(folder: str) -> None:
    """Sync a folder that has changed since this process started, or last synced it."""
    with suppress(FileNotFoundError):  # git removes empty and temporary folders.
        changed = os.stat(folder).st_mtime_ns
        if changed > _synced_versions.get(folder, _STARTED_NS):
            sync_path(folder)
            _synced_versions[folder] = changed
