"""Works out the caps from the config and the size of the machine, and defines who enforces them."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, get_args

import psutil

from gitteam.config import CONFIG_FILE, Config, parse_size
from gitteam.paths import data_home
from gitteam.storage import private_dir

SMALLEST_FILE = 4096
"""A file counts as at least this many bytes, because empty files fill a disk too."""
_SMALLEST_DEFAULT_DISK, _LARGEST_DEFAULT_DISK = 16 << 20, 50 << 30
_MEMORY_PER_THREAD = 4 << 20
_FEWEST_DEFAULT_THREADS = 1024
_CGROUPS = Path("/sys/fs/cgroup")

CapName = Literal["memory", "processes", "disk"]


@dataclass(frozen=True, kw_only=True)
class Caps:
    memory: int
    processes: int
    """Threads count too."""
    disk: int
    disk_is_default: bool

    @property
    def disk_step(self) -> int:
        """Growth smaller than this is not worth counting the files again."""
        return self.disk // 20

    @property
    def largest_file(self) -> int:
        """The system stops a file here. It is over the cap, so that the count then reports it."""
        return self.disk + 2 * self.disk_step

    @property
    def summary(self) -> str:
        return ", ".join(map(self.describe, get_args(CapName)))

    def describe(self, cap: CapName) -> str:
        if cap == "processes":
            return f"{self.processes} processes and threads"
        if cap == "memory":
            return f"{describe_size(self.memory)} of memory"
        return f"{describe_size(self.disk)} of new files"


@dataclass(frozen=True)
class Breach:
    cap: CapName
    killed: tuple[str, ...] = ()
    """These are the names of the programs that were killed."""
    ends_sandbox: bool = False
    """Killing single commands does not help, so the sandbox must be stopped."""

    def explain(self, caps: Caps) -> str:
        text = f"This workspace went over its cap of {caps.describe(self.cap)}."
        if self.ends_sandbox:
            text += " gitteam killed all its processes, and its temporary files are gone."
        elif self.killed:
            text += f" gitteam killed {', '.join(self.killed)}."
        return f"{text} The person can raise `max_{self.cap}` in {CONFIG_FILE}."


class ResourceUsage(Protocol):
    """Measures the processes of one sandbox, and kills those that use too much."""

    caps: Caps
    temp_on_disk: tuple[Path, ...]
    """The sandbox's temporary files take disk space in these folders."""
    has_processes: bool
    is_working: bool
    """At the last check, a process had recently used the CPU."""

    async def check(self, exit_code: int | None) -> Breach | None:
        """Enforce the caps on memory and processes. `exit_code` is that of a finished command."""

    def unlinked_bytes(self) -> int:
        """Return the disk space of deleted files that are still open. This blocks."""

    def kill_writers(self, *, everything: bool) -> Breach:
        """Kill what may be filling the disk. This blocks."""


def find_caps(config: Config, machine_memory: int | None = None) -> Caps:
    memory = machine_memory or min([psutil.virtual_memory().total, *_cgroup_limits("memory")])
    threads = max(memory // _MEMORY_PER_THREAD, _FEWEST_DEFAULT_THREADS)
    system_limits = [resource.getrlimit(resource.RLIMIT_NPROC)[0], *_cgroup_limits("pids")]
    threads = min([threads, *(limit // 2 for limit in system_limits if limit > 0)])
    free = free_space(private_dir(data_home()))
    disk = min(max(free // 2, _SMALLEST_DEFAULT_DISK), _LARGEST_DEFAULT_DISK)
    return Caps(
        memory=parse_size(config.max_memory) if config.max_memory else memory // 2,
        processes=config.max_processes or threads,
        disk=parse_size(config.max_disk) if config.max_disk else disk,
        disk_is_default=not config.max_disk,
    )


def free_space(folder: Path) -> int:
    """Return how much can still be written, in large files or in small ones."""
    disk = os.statvfs(folder)
    free = disk.f_bavail * disk.f_frsize
    return min(free, disk.f_favail * SMALLEST_FILE) if disk.f_files else free


def describe_size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"


def _cgroup_limits(controller: str) -> Iterator[int]:
    """Yield the limits of this process's cgroup and of those above it, as in a container."""
    memberships = Path("/proc/self/cgroup")
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", controller):  # Version 2 has one tree, and names none.
            continue
        for group in (Path(name), *Path(name).parents):
            folder = _CGROUPS / controllers / group.relative_to("/")
            for file in (f"{controller}.max", f"{controller}.limit_in_bytes"):
                with suppress(OSError, ValueError):  # No limit is written as "max".
                    yield int((folder / file).read_text())
