"""Holds a workspace's sandbox to its caps while it has processes, and says what was killed."""

import asyncio
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gitteam.clock import awake_time
from gitteam.sandbox.base import Child, Sandbox, Stdio
from gitteam.sandbox.caps.limits import Breach, CapName, Caps, ResourceUsage
from gitteam.waiting import in_thread
from gitteam.workspace.files.disk_cap import DiskCap, why_not_saved
from gitteam.workspace.files.slots import Slot

_WORKING_SECONDS, _QUIET_SECONDS, _SHORTEST_SECONDS = 0.25, 1.0, 0.02
_FASTEST_DISK = 4 << 30
"""This is in bytes per second."""
# .NET would otherwise map its code through a sparse file of terabytes.
_UNDER_A_FILE_SIZE_LIMIT = {"DOTNET_EnableWriteXorExecute": "0"}


class _Reason(NamedTuple):
    cap: CapName
    text: str


class CapReport(NamedTuple):
    text: str = ""
    fails: bool = False
    """The command counts as failed, even if it exited with 0."""


@dataclass(frozen=True)
class WatchedChild:
    _child: Child
    _watch: "Watch"
    _earlier_reasons: int

    async def wait(self) -> int:
        return await self._child.wait()

    async def kill(self) -> None:
        await self._child.kill()

    async def report(self, exit_code: int, *, is_shown: bool) -> CapReport:
        """If the output `is_shown`, the report also covers what was killed in the background."""
        return await self._watch.report(self._earlier_reasons, exit_code, is_shown)


class Watch:
    """Starts commands in the sandbox that it follows."""

    _sandbox: Sandbox
    _usage: ResourceUsage

    def __init__(self, files: Slot | Path, caps: Caps, *, is_strict: bool) -> None:
        """If it `is_strict`, a breach in the background fails the next command too."""
        self._files, self._caps, self._is_strict = files, caps, is_strict
        self._disk = DiskCap(files, caps)
        self._reasons: list[_Reason] = []
        self._reported = 0
        self._is_following = False
        self._started_at = self._checked_at = 0.0
        self._lock = asyncio.Lock()
        self._polling: asyncio.Task[None] | None = None

    async def follow(self, sandbox: Sandbox) -> None:
        """Watch a new sandbox. What earlier ones wrote to the disk still counts."""
        async with self._lock:
            self._sandbox, self._usage = sandbox, await sandbox.limit(self._caps)
            await in_thread(self._disk.start, self._usage.temp_on_disk)
            self._is_following = True

    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], stdio: Stdio
    ) -> WatchedChild:
        earlier_reasons = len(self._reasons)
        child = await self._sandbox.spawn(argv, {**_UNDER_A_FILE_SIZE_LIMIT, **env}, stdio)
        self._started_at = awake_time()
        if not self._polling or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        return WatchedChild(child, self, earlier_reasons)

    async def report(self, mark: int, exit_code: int, is_shown: bool) -> CapReport:
        """Report on a command that has ended. It started when there were `mark` reasons."""
        at_exit, made_huge_file = len(self._reasons), exit_code == 128 + signal.SIGXFSZ
        await self._check(exit_code, recount=made_huge_file)
        if made_huge_file and not self._reasons[mark:]:
            self._reasons.append(_Reason("disk", Breach("disk").explain(self._caps)))
        if is_shown:
            first, self._reported = min(mark, self._reported), len(self._reasons)
        elif exit_code == 128 + signal.SIGKILL:
            first = mark
        else:
            return CapReport()
        reasons = self._reasons[first:]
        # A command that exits quickly may get over a cap without being killed.
        wrote_too_much = any(reason.cap == "disk" for reason in self._reasons[mark:])
        is_to_blame = wrote_too_much or len(self._reasons) > at_exit
        first_of_each_cap = {reason.cap: reason.text for reason in reversed(reasons)}
        text = "\n".join(first_of_each_cap.values())
        return CapReport(text, fails=bool(reasons) and (is_to_blame or self._is_strict))

    async def check_disk(self) -> None:
        """Catch up with what was written in the background, as before the files are saved."""
        async with self._lock:
            await self._check_disk(recount=False)

    async def close(self) -> None:
        async with self._lock:
            await self._check_disk(recount=False)
            self._is_following = False
            if self._polling:
                self._polling.cancel()

    async def _poll(self) -> None:
        while self.may_have_processes:
            is_quiet = not self._usage.is_working and self._started_at < self._checked_at
            seconds = _QUIET_SECONDS if is_quiet else _WORKING_SECONDS
            due = awake_time() + seconds
            # Close to the cap, the disk is checked more often than the processes.
            while self.may_have_processes and (left := due - awake_time()) > 0:
                safe = max(self._disk.room / _FASTEST_DISK, _SHORTEST_SECONDS)
                await asyncio.sleep(min(left, safe))
                if safe < left:
                    await self.check_disk()
            if self.may_have_processes:
                await self._check()

    @property
    def may_have_processes(self) -> bool:
        was_started = self._started_at >= self._checked_at
        return self._is_following and (self._usage.has_processes or was_started)

    async def _check(self, exit_code: int | None = None, *, recount: bool = False) -> None:
        async with self._lock:
            self._checked_at = awake_time()
            await self._check_disk(recount or (exit_code is not None and self._disk.is_over))
            if self._is_following and (breach := await self._usage.check(exit_code)):
                await self._act_on(breach, self._caps)

    async def _check_disk(self, recount: bool) -> None:
        if not self._is_following or not (self._disk.may_be_exceeded() or recount):
            return
        was_over = self._disk.is_over
        if cap := await in_thread(self._disk.count, self._usage.unlinked_bytes):
            # If it is still growing after a breach, a slow writer escaped.
            breach = await in_thread(self._usage.kill_writers, everything=was_over)
            await self._act_on(breach, replace(self._caps, disk=cap))

    async def _act_on(self, breach: Breach, caps: Caps) -> None:
        reason = breach.explain(caps)
        if breach.ends_sandbox:
            self._is_following = False
            await self._sandbox.stop()
        if breach.cap == "disk" and isinstance(self._files, Slot) and self._files.state.branch:
            reason = f"{reason} {await in_thread(why_not_saved, self._files)}".rstrip()
        self._reasons.append(_Reason(breach.cap, reason))
