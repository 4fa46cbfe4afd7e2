"""Notices the git commands that the user is running, so that a landing keeps out of their way.

git's lock files are not enough: a command reads HEAD before it locks the index, and moves HEAD
after it has unlocked it. So the running processes are looked at too.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from gitteam.git import kept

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
    for process in _git_processes():
        with suppress(psutil.Error, OSError):  # It has ended, or is another user's.
            words = _subcommand(process)
            if not words or words[0] not in names or words[:2] in _ONLY_READING:
                continue
            for folder in worktrees:
                # git goes to the top of its worktree. One that runs gitteam is waiting for it.
                if folder.samefile(process.cwd()) and process not in psutil.Process().parents():
                    found[process.pid] = f"`git {words[0]}` is running in {folder}"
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


def _git_processes() -> Iterator[psutil.Process]:
    for pid in set(psutil.pids()) - kept.process_ids:
        with suppress(psutil.Error, OSError):
            if _may_be_git(pid) and (process := psutil.Process(pid)).name() == "git":
                yield process


def _may_be_git(pid: int) -> bool:
    """Rule out most processes with one system call, since each landing looks at all four times."""
    return not psutil.LINUX or "git" in os.readlink(f"/proc/{pid}/exe").rpartition("/")[2]


def _subcommand(process: psutil.Process) -> list[str]:
    """Return git's arguments from the subcommand on."""
    words = process.cmdline()[1:]
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in _OPTIONS_WITH_A_VALUE else 1 :]
    return words


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
