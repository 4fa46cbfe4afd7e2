"""Notices the git commands that the user is running, so that a landing keeps out of their way.

git's lock files are not enough: a command reads HEAD before it locks the index, and moves HEAD
after it has unlocked it. So on Linux the running processes are looked at too.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

SWITCHING = frozenset({"switch", "checkout", "rebase", "worktree"})
"""These can put a worktree on another branch."""
CHANGING = SWITCHING | {"commit", "stash", "merge", "reset", "cherry-pick", "revert", "am"}
"""These rely on HEAD, the index and the files staying in step while they run."""

_T = TypeVar("_T")
_POLL_SECONDS = 0.01
_OPTIONS_WITH_A_VALUE = ("-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env")
_ONLY_READING = (["stash", "list"], ["stash", "show"], ["worktree", "list"])


def running_commands(folders: Iterable[Path], names: Collection[str]) -> dict[int, str]:
    """Describe, by process id, each git with one of these subcommands in one of these worktrees."""
    worktrees = [folder for folder in folders if folder.is_dir()]
    found = {}
    for pid in _git_processes():
        with suppress(OSError):  # It has ended, or is another user's.
            words = _subcommand(pid)
            if not words or words[0] not in names or words[:2] in _ONLY_READING:
                continue
            for folder in worktrees:
                # git goes to the top of its worktree. One that runs gitteam is waiting for it.
                if folder.samefile(f"/proc/{pid}/cwd") and pid not in _ancestors():
                    found[pid] = f"`git {words[0]}` is running in {folder}"
    return found


def wait_for_commands(folders: Collection[Path], names: Collection[str], seconds: float) -> str:
    """Wait for those that are running now. Describe one that has still not ended, if any."""
    running = running_commands(folders, names)
    wait_while(lambda: any(map(_is_running, running)), seconds)
    return next((text for pid, text in running.items() if _is_running(pid)), "")


def wait_while(condition: Callable[[], _T], seconds: float) -> _T:
    """Return the condition's last value. Polls are counted, so time spent suspended is not."""
    polls = seconds / _POLL_SECONDS
    while (value := condition()) and polls > 0:
        time.sleep(_POLL_SECONDS)
        polls -= 1
    return value


def _git_processes() -> Iterator[int]:
    with suppress(FileNotFoundError):
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if os.path.basename(os.readlink(f"/proc/{name}/exe")) == "git":
                    yield int(name)


def _subcommand(pid: int) -> list[str]:
    """Return git's arguments from the subcommand on."""
    words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[1:]
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in _OPTIONS_WITH_A_VALUE else 1 :]
    return words


def _is_running(pid: int) -> bool:
    # A process that has ended has no folder, even before its parent has collected it.
    return os.path.exists(f"/proc/{pid}/cwd")


def _ancestors() -> Iterator[int]:
    pid = os.getppid()
    while pid > 1:
        yield pid
        pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
