"""Measures memory: that of a process, and that of files which are kept in memory."""

import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from gitteam.sandbox.caps.files import files_open_for_writing, size_of, used_space, written_since

_SHARED_FOLDER = "/dev/shm/"
_ROLLUP_LINE = re.compile(r"^(\w+): +(\d+) kB", re.MULTILINE)


class Share(NamedTuple):
    """Holds a process's share of the memory in use. Pages of files on disk do not count."""

    own: int
    mapped: int
    """This is shared memory, which may also be counted as files."""


class _Mount(NamedTuple):
    device: str
    folder: str
    kind: str


def shares_of(pids: Iterable[int]) -> dict[int, Share]:
    """Measure the processes that are still running. This is slow."""
    shares = {pid: _share_of(pid) for pid in pids}
    # One that ended meanwhile left its shared pages to the others, so they would count twice.
    return {pid: share for pid, share in shares.items() if _resident(pid)}


def _share_of(pid: int) -> Share:
    """Where the system does not tell, all of the resident memory counts."""
    try:
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        sizes = {name: int(size) << 10 for name, size in _ROLLUP_LINE.findall(rollup)}
        return Share(sizes["Pss_Anon"] + sizes["SwapPss"], sizes["Pss_Shmem"])
    except (OSError, KeyError):
        return Share(_resident(pid), 0)


def _resident(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


class MemoryFiles:
    """Counts a sandbox's files in memory. macOS has none."""

    def __init__(self, supervisor: int, temp: Path | None, step: int) -> None:
        """Files that are slow to count are counted when the machine has gained `step` bytes."""
        ours = _mounts("self")
        devices = {mount.device for mount in ours}
        private = [mount for mount in _mounts(str(supervisor)) if mount.device not in devices]
        # bubblewrap keeps the changes to all overlays on one file system.
        overlays = [mount for mount in private if mount.kind == "overlay"][:1]
        tmpfs = {mount.device: mount for mount in private if mount.kind == "tmpfs"}.values()
        self._root, self._mounts = f"/proc/{supervisor}/root", [*tmpfs, *overlays]
        self._has_own_shm = any(f"{mount.folder}/" == _SHARED_FOLDER for mount in tmpfs)
        in_memory = {mount.device for mount in ours if mount.kind == "tmpfs"}
        self.temp = [temp] if temp and _device_of(temp) in in_memory else []
        self._step = step
        self._started_ns = time.time_ns()
        self._in_shared_folder: set[str] = set()
        self._counted = 0
        self._machine_low = _on_whole_machine()

    def size(self, pids: Iterable[int], *, exact: bool) -> int:
        on_machine = _on_whole_machine()
        self._machine_low = min(self._machine_low, on_machine)
        if exact or on_machine - self._machine_low > self._step:
            self._machine_low = on_machine
            self._counted = written_since(0, self.temp).total() + self._count_open_files(pids)
        return self._counted + sum(map(self._used_in, self._mounts))

    def delete_shared(self) -> None:
        """Delete what the sandbox left in the machine's /dev/shm, which outlives it."""
        for path in self._in_shared_folder:
            with suppress(OSError):
                os.unlink(path)

    def _used_in(self, mount: _Mount) -> int:
        """Set-up removes an overlay. Its path then leads to the disk, which must not count."""
        path = self._root + mount.folder
        used = used_space(path)
        with suppress(OSError):
            if _device_of(Path(path)) == mount.device:
                return used
        return 0

    def _count_open_files(self, pids: Iterable[int]) -> int:
        """In a shared /dev/shm, only an open descriptor shows whose file it is."""
        size = 0
        for path, status in files_open_for_writing(pids):
            if path.startswith("/memfd:"):
                size += size_of(status)
            elif path.startswith(_SHARED_FOLDER) and not self._has_own_shm:
                is_direct = "/" not in path.removeprefix(_SHARED_FOLDER)
                if is_direct and status.st_ctime_ns >= self._started_ns:
                    self._in_shared_folder.add(path)
        for path in self._in_shared_folder:
            with suppress(OSError):
                size += size_of(os.lstat(path))
        return size


def _on_whole_machine() -> int:
    return psutil.virtual_memory().shared if sys.platform == "linux" else 0


def _device_of(path: Path) -> str:
    device = path.stat().st_dev
    return f"{os.major(device)}:{os.minor(device)}"


def _mounts(process: str) -> list[_Mount]:
    try:
        table = os.fsdecode(Path(f"/proc/{process}/mountinfo").read_bytes())
    except OSError:
        return []
    rows = (line.split(" ") for line in table.split("\n") if line)
    return [_Mount(row[2], _unescaped(row[4]), row[row.index("-") + 1]) for row in rows]


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)
