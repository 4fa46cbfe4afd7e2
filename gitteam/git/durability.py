"""Forces git's folders to disk. `core.fsync` covers a file's content, but not its name."""

import os
import time
from contextlib import suppress
from pathlib import Path

from gitteam.git.command import Git
from gitteam.storage import sync_path

# A file's time comes from a clock that runs a few milliseconds behind.
_STARTED_NS = time.time_ns() - 20_000_000
_synced_versions: dict[str, int] = {}


def sync_new_objects(git: Git) -> None:
    """Sync each folder of objects that has changed since this process started, or last did this."""
    if not git.common_dir:
        return
    objects = git.common_dir / "objects"
    for folder in (str(objects), *(f"{objects}/{name}" for name in os.listdir(objects))):
        with suppress(FileNotFoundError):  # git removes empty and temporary folders.
            changed = os.stat(folder).st_mtime_ns
            if changed > _synced_versions.get(folder, _STARTED_NS):
                sync_path(Path(folder))
                _synced_versions[folder] = changed


def sync_ref(git: Git, ref: str) -> None:
    """Sync the folders that lead to `ref`, any of which git may have just made."""
    if not git.common_dir:
        return
    for folder in (Path("reftable"), *Path(ref).parents[:-1]):
        with suppress(FileNotFoundError, NotADirectoryError):  # Refs are stored in one of two ways.
            sync_path(git.common_dir / folder)
