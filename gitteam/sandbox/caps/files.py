"""Counts the space that a sandbox's files take. All calls block."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gitteam.sandbox.caps.limits import SMALLEST_FILE


class OpenFile(NamedTuple):
    path: str
    status: os.stat_result


def size_of(status: os.stat_result) -> int:
    return max(status.st_blocks * 512, SMALLEST_FILE)


def used_space(folder: str | Path) -> int:
    """Return what is in use on the file system of `folder`, or 0 if it is gone."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return 0
    files = disk.f_files - disk.f_ffree
    return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + files * SMALLEST_FILE


def written_since(time_ns: int, folders: Iterable[Path]) -> Counter[Path]:
    """Add up the files that have changed since then, for each entry of these folders."""
    sizes: Counter[Path] = Counter()
    linked: set[int] = set()
    for top in (entry for folder in folders for entry in _entries(folder)):
        pending, size = [top], 0
        while pending:
            entry = pending.pop()
            with suppress(OSError):  # It was deleted meanwhile.
                status = entry.stat(follow_symlinks=False)
                if status.st_ctime_ns >= time_ns and status.st_ino not in linked:
                    size += size_of(status)
                if stat.S_ISDIR(status.st_mode):
                    pending += _entries(entry.path)
                elif status.st_nlink > 1:
                    linked.add(status.st_ino)
        sizes[Path(top.path)] = size
    return sizes


def files_open_for_writing(pids: Iterable[int]) -> Iterator[OpenFile]:
    """Yield each such file once. Only Linux shows them."""
    seen = set()
    for link in (entry for pid in pids for entry in _entries(f"/proc/{pid}/fd")):
        with suppress(OSError):
            is_writable = link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR
            status = link.stat()
            identity = (status.st_dev, status.st_ino)
            if is_writable and stat.S_ISREG(status.st_mode) and identity not in seen:
                seen.add(identity)
                yield OpenFile(os.readlink(link), status)


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
