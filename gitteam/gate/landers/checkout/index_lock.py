"""Takes git's own lock on a checkout's index, in a way that shows after a crash whose it is."""

import os
from contextlib import suppress
from pathlib import Path

from gitteam.storage import write_atomically

_TEXT = b"gitteam is landing a change. If it was killed, `gitteam run` removes this lock.\n"


def lock_index(git_dir: Path, scratch: Path) -> None:
    """Raise FileExistsError if someone else holds the lock."""
    if not (scratch / "lock").exists():  # A repair must not need free space.
        write_atomically(scratch / "lock", _TEXT)
    try:
        # Unlike a new file, a link has its text from the first moment.
        os.link(scratch / "lock", git_dir / "index.lock")
    except PermissionError:  # This file system has no hard links.
        with (git_dir / "index.lock").open("xb") as lock:
            lock.write(_TEXT)


def index_lock_is_ours(git_dir: Path) -> bool:
    with suppress(FileNotFoundError), (git_dir / "index.lock").open("rb") as lock:
        return lock.read(len(_TEXT)) == _TEXT
    return False


def unlock_index(git_dir: Path) -> None:
    if index_lock_is_ours(git_dir):
        (git_dir / "index.lock").unlink()
