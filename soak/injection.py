"""Watches the file writes and git calls of a forked gitteam, and makes one of them fail."""

import builtins
import errno
import io
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Collection
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import gitteam
from gitteam.git import refs
from gitteam.team.run.jobs import Jobs
from soak import user
from soak.faults import Fault, Kind, PointNames, kinds_of, without_ids
from soak.machine import Machine

_PACKAGE = str(Path(gitteam.__file__).parent)
_PLUMBING = (f"{_PACKAGE}/git/", f"{_PACKAGE}/storage")
# For each of Python's audit events that changes a folder: which argument is the path.
_FOLDER_CHANGES = {"os.mkdir": 0, "os.remove": 0, "os.rename": 1, "os.symlink": 1, "os.link": 1}
_ANY_CHANGE = {Kind.FILE_KILL, Kind.FILE_FULL_DISK, Kind.FILE_REFUSED}
_ANY_WRITE = {Kind.FILE_KILL, Kind.FILE_FULL_DISK, Kind.FILE_TORN, Kind.FILE_TORN_KILL}
_ANY_GIT_CALL = {Kind.GIT_KILL_BEFORE, Kind.GIT_DIES_BEFORE, Kind.GIT_NO_DESCRIPTORS}
_GIT_THAT_WRITES = {
    *("add", "apply", "checkout", "checkout-index", "clean", "commit-tree", "fetch"),
    *("hash-object", "merge", "merge-tree", "mktree", "push", "read-tree", "update-index"),
    *("update-ref", "write-tree"),
}
_SIZE_LIMITS = (0, 10, 60, 150)
_READ_ONLY = 'mount -o remount,bind,ro "$0" && exec "$@"'

_job: ContextVar[str] = ContextVar("job", default="run")
_in_harness: ContextVar[bool] = ContextVar("in_harness", default=False)


class Injector:
    """With no fault, it only notes each point and the kinds of fault that are possible there."""

    def __init__(self, machine: Machine, fault: Fault | None, seed: int) -> None:
        self._machine, self._fault, self._seed = machine, fault, seed
        self._names = PointNames()

    def install(self) -> None:
        sys.addaudithook(self._on_audit_event)
        builtins.open = io.open = partial(self._open, io.open)
        os.fsync = partial(self._sync, os.fsync)
        subprocess.Popen = partial(self._start, subprocess.Popen)
        refs.UPDATER_SECONDS = 0  # Each move of a ref starts a git, and so is a point.
        run_job = Jobs._run

        async def run_named_job(jobs: Jobs, kind: str, work: Any, task: Any) -> None:
            _job.set(f"{kind} {task.id}" if task else kind)
            await run_job(jobs, kind, work, task)

        Jobs._run = run_named_job

    def _reach(self, step: str, kinds: Collection[Kind]) -> Kind | None:
        """Name the point that gitteam has reached, and return the fault that is due there."""
        if _in_harness.get():
            return None
        point = self._names.next(f"{_job.get()}: {_caller()} {step}")
        if not self._fault:
            self._machine.note("point", [point, sorted(kinds)])
        return self._fault.kind if self._fault and self._fault.point == point else None

    def _on_audit_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR) and isinstance(args[0], str):
            self._change("open", args[0], {*_ANY_CHANGE, Kind.FILE_NO_DESCRIPTORS})
        elif event in _FOLDER_CHANGES and not _changes_nothing(event, args):
            self._change(event.removeprefix("os."), args[_FOLDER_CHANGES[event]], _ANY_CHANGE)

    def _open(self, real_open: Callable[..., Any], *args: Any, **options: Any) -> Any:
        file = real_open(*args, **options)
        if file.writable() and (path := _path_of(file.fileno())).startswith("/"):
            file.write = partial(self._write, file.write, file.fileno(), path)
        return file

    def _write(self, write: Callable[[Any], int], descriptor: int, path: str, data: Any) -> int:
        if self._change("write", path, _ANY_WRITE):
            half = data[: len(data) // 2]
            os.write(descriptor, half.encode() if isinstance(half, str) else half)
            if self._fault and self._fault.kind == Kind.FILE_TORN_KILL:
                _die()
            raise _error(errno.EIO, path)
        return write(data)

    def _sync(self, fsync: Callable[[Any], None], file: Any) -> None:
        descriptor = file if isinstance(file, int) else file.fileno()
        self._change("fsync", _path_of(descriptor), {Kind.FILE_KILL, Kind.FILE_FULL_DISK})
        fsync(file)

    def _change(self, action: str, path: str, kinds: Collection[Kind]) -> bool:
        """Fail the change if its fault is due. Return True if the caller is to tear its write."""
        if path.startswith(("/dev/", "/proc/")):
            return False
        name = path.removeprefix(f"{self._machine.disk}/")
        if name.startswith("/"):
            self._machine.note("written outside", path)
        name = without_ids(name).removeprefix("project/.git/gitteam/")
        if not (kind := self._reach(f"{action} {name}", kinds)):
            return False
        self._machine.note("fired")
        match kind:
            case Kind.FILE_KILL:
                _die()
            case Kind.FILE_FULL_DISK:
                _unwatched(self._machine.fill_disk)
                raise _error(errno.ENOSPC, path)
            case Kind.FILE_REFUSED:
                raise _error(errno.EACCES, path)
            case Kind.FILE_NO_DESCRIPTORS:
                _use_up_descriptors()
        return True

    def _start(self, popen: Callable[..., Any], argv: Any, *args: Any, **options: Any) -> Any:
        if argv[0] != "git":
            return popen(argv, *args, **options)
        subcommand = next(word for word in argv[1:] if word[0] != "-" and "=" not in word)
        kinds = kinds_of("git") if subcommand in _GIT_THAT_WRITES else _ANY_GIT_CALL
        if not (kind := self._reach(f"git {subcommand}", kinds | kinds_of("user"))):
            return popen(argv, *args, **options)
        if kind == Kind.GIT_SIZE_LIMIT:
            options["restore_signals"] = False  # Python ignores the signal that would kill git.
        process = popen(self._before_git(kind, argv), *args, **options)
        process.wait = partial(self._after_git, kind, process, process.wait)
        return process

    def _before_git(self, kind: Kind, argv: list[str]) -> list[str]:
        """Bring the fault about, and return the command to run in place of `argv`."""
        assert self._fault
        machine = self._machine
        if kind in _ANY_GIT_CALL:
            machine.note("fired")
        match kind:
            case Kind.GIT_KILL_BEFORE:
                _die()
            case Kind.GIT_NO_DESCRIPTORS:
                _use_up_descriptors()
            case Kind.GIT_DIES_BEFORE:
                return ["sh", "-c", "kill -KILL $$"]
            case Kind.GIT_FULL_DISK:
                _unwatched(machine.fill_disk)
            case Kind.GIT_READ_ONLY:
                return ["unshare", "--mount", "sh", "-c", _READ_ONLY, str(machine.disk), *argv]
            case Kind.GIT_SIZE_LIMIT | Kind.GIT_DIES_PART_WAY:
                limit = _SIZE_LIMITS[self._fault.number(self._seed) % len(_SIZE_LIMITS)]
                return ["prlimit", f"--fsize={limit}", "--core=0", *argv]
        if kind.group == "user" and _unwatched(partial(user.act, machine, kind)):
            machine.note("fired")
        return argv

    def _after_git(self, kind: Kind, process: Any, wait: Callable[..., int], **limit: Any) -> int:
        wait(**limit)
        if kind == Kind.GIT_KILL_AFTER:
            self._machine.note("fired")
            _die()
        if kind == Kind.GIT_DIES_AFTER:
            process.returncode = -signal.SIGKILL
        if process.returncode not in (0, -signal.SIGTERM) and kind.group == "git":
            self._machine.note("fired")
        return process.returncode


def _changes_nothing(event: str, args: tuple[Any, ...]) -> bool:
    """No disk can fail to make a folder that exists, or to remove a file that does not."""
    if event not in ("os.mkdir", "os.remove"):
        return False
    folder = None if args[-1] == -1 else args[-1]
    exists = os.access(args[0], os.F_OK, dir_fd=folder, follow_symlinks=False)
    return exists == (event == "os.mkdir")


def _caller() -> str:
    """Name the function of gitteam's that asked for the step."""
    frame = sys._getframe()
    while frame := frame.f_back:
        file = frame.f_code.co_filename
        if file.startswith(_PACKAGE) and not file.startswith(_PLUMBING):
            return frame.f_code.co_qualname.partition(".<")[0]
    return "thread"


def _unwatched(action: Callable[[], Any]) -> Any:
    token = _in_harness.set(True)
    try:
        return action()
    finally:
        _in_harness.reset(token)


def _path_of(descriptor: int) -> str:
    return os.readlink(f"/proc/self/fd/{descriptor}")


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def _die() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def _use_up_descriptors() -> None:
    """Lower the open-file limit to what is open now, and fail as the next `open` would."""
    lowest_free = os.dup(0)
    os.close(lowest_free)
    resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free, lowest_free))
    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
