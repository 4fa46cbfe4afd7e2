"""Keeps the random key from which a clone's id and seals are made, and a spare copy of it."""

import os
import re
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.storage import file_lock, write_atomically

LOST_KEY_FILE = "clone.key.lost"


def clone_key(folder: Path) -> bytes:
    """Return the key. A damaged one is restored, and a deleted one is replaced with a new one."""
    path, spare = folder / "clone.key", folder / "clone.key.spare"
    with file_lock(folder / "clone.lock"):
        if not path.exists():
            # Deleting the key withdraws all approvals, so only `doctor --repair` undoes that.
            if read_key(spare):
                spare.replace(folder / LOST_KEY_FILE)
            write_atomically(path, os.urandom(16).hex().encode())
        key = read_key(path) or read_key(spare)
        if not key:
            raise Damaged(f"{path} is damaged.")
        for file in (path, spare):
            if read_key(file) != key:
                write_atomically(file, key)
    return key


def read_key(path: Path) -> bytes | None:
    key = path.read_bytes() if path.exists() else b""
    return key if re.fullmatch(rb"[0-9a-f]{32}", key) else None
