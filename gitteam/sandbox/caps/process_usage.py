"""Enforces the caps on a sandbox whose processes run on this machine, by polling them."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from gitteam.clock import awake_time
from gitteam.sandbox.caps.files import files_open_for_writing, size_of
from gitteam.sandbox.caps.limits import Breach, CapName, Caps
from gitteam.sandbox.caps.memory import MemoryFiles, shares_of
from gitteam.sandbox.caps.process_table import ProcessTable
from gitteam.text import one_line

_RECENT_SECONDS = 2
_SHARED_LISTING_SECONDS = 0.1
_SPARE_THREADS = 4096
_FIRST_TO_BE_KILLED = "500"


@dataclass
class _Command:
    """Adds up the processes of one command."""

    resident: dict[int, int] = field(default_factory=dict)
    """This maps each process to its resident memory."""
    threads: int = 0
    cpu_seconds: float = 0
    worked_at: float = 0

    def add(self, pid: int) -> None:
        with suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
            self.resident[pid] = process.memory_info().rss
            self.threads += process.num_threads()
            self.cpu_seconds += sum(process.cpu_times()[:4])  # With that of finished children.

    @property
    def is_working(self) -> bool:
        return awake_time() - self.worked_at < _RECENT_SECONDS

    @property
    def name(self) -> str:
        with suppress(psutil.Error, ValueError):
            largest = max(self.resident, key=self.resident.__getitem__)
            return f"`{one_line(psutil.Process(largest).name())}`"
        return "a command"


def hard_limits(caps: Caps) -> dict[str, int]:
    """Return resource limits for what is too quick for polling: a huge file and a fork bomb."""
    limits = {"RLIMIT_FSIZE": caps.largest_file}
    if sys.platform == "linux":
        # This limit may count all the user's threads, so it leaves room for other workspaces.
        threads_now = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        limits["RLIMIT_NPROC"] = threads_now + 2 * caps.processes + _SPARE_THREADS
    return limits


class ProcessUsage:
    """Implements `ResourceUsage`. The constructor blocks."""

    def __init__(
        self, caps: Caps, supervisor: int, temp: Path | None, is_busy: Callable[[], Awaitable[bool]]
    ) -> None:
        self.caps = caps
        self._table = ProcessTable(supervisor, temp)
        self._files = MemoryFiles(supervisor, temp, step=caps.memory // 20)
        self._is_busy = is_busy
        self._commands: dict[int, _Command] = {}
        self.temp_on_disk: tuple[Path, ...] = (temp,) if temp and not self._files.temp else ()
        self.has_processes = self.is_working = False
        # Several sandboxes may together use all memory. Linux then kills their commands first.
        with suppress(OSError):
            Path(f"/proc/{supervisor}/oom_score_adj").write_text(_FIRST_TO_BE_KILLED)

    async def check(self, exit_code: int | None) -> Breach | None:
        if exit_code is None:
            return await asyncio.to_thread(self._check, max_age=_SHARED_LISTING_SECONDS)
        # Most commands leave nothing running, and asking is cheaper than listing all processes.
        return await asyncio.to_thread(self._check, is_empty=not await self._is_busy())

    def unlinked_bytes(self) -> int:
        # A command can reach the cap before the first poll has seen its processes.
        pids = (pid for session in self._table.by_session().values() for pid in session)
        files = (file for file in files_open_for_writing(pids) if not file.status.st_nlink)
        return sum(size_of(file.status) for file in files if not file.path.startswith("/memfd:"))

    def kill_writers(self, *, everything: bool) -> Breach:
        self._measure(self._table.by_session())
        commands = self._commands.items()
        return self._kill("disk", [key for key, each in commands if everything or each.is_working])

    @property
    def _pids(self) -> list[int]:
        return [pid for command in self._commands.values() for pid in command.resident]

    def _check(self, *, max_age: float = 0, is_empty: bool = False) -> Breach | None:
        self._measure({} if is_empty else self._table.by_session(max_age))
        threads = {session: command.threads for session, command in self._commands.items()}
        if sum(threads.values()) > self.caps.processes:
            return self._kill("processes", _largest(threads, leaving=self.caps.processes))
        return self._check_memory()

    def _measure(self, sessions: dict[int, list[int]]) -> None:
        commands = {}
        for session, pids in sessions.items():
            command = commands[session] = _Command()
            for pid in pids:
                command.add(pid)
            before = self._commands.get(session)
            if before and before.cpu_seconds == command.cpu_seconds:
                command.worked_at = before.worked_at
            else:  # A new command may have written much before its first tick of CPU time.
                command.worked_at = awake_time()
        self._commands = commands
        self.has_processes = bool(commands)
        self.is_working = any(command.is_working for command in commands.values())

    def _check_memory(self) -> Breach | None:
        cap = self.caps.memory
        # Resident memory counts shared pages many times, so it can only show that all is well.
        resident = sum(sum(command.resident.values()) for command in self._commands.values())
        if resident + self._files.size(self._pids, exact=False) <= cap:
            return None
        files, shares = self._files.size(self._pids, exact=True), shares_of(self._pids)
        sizes = {
            session: sum(sum(shares.get(pid, ())) for pid in command.resident)
            for session, command in self._commands.items()
        }
        other_files = max(files - sum(share.mapped for share in shares.values()), 0)
        if sum(sizes.values()) + other_files <= cap:
            return None
        if files < cap // 2:
            return self._kill("memory", _largest(sizes, leaving=cap - other_files))
        self._files.delete_shared()
        return Breach("memory", ends_sandbox=True)

    def _kill(self, cap: CapName, sessions: list[int]) -> Breach:
        names = dict.fromkeys(self._commands.pop(session).name for session in sessions)
        self._table.kill(sessions)
        return Breach(cap, killed=tuple(names))


def _largest(sizes: dict[int, int], leaving: int) -> list[int]:
    """Choose the largest entries, until the others add up to no more than `leaving`."""
    others, chosen = sorted(sizes, key=sizes.__getitem__), []
    total = sum(sizes.values())
    while total > leaving:
        chosen.append(others.pop())
        total -= sizes[chosen[-1]]
    return chosen
