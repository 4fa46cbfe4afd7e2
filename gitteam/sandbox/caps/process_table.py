"""Finds the processes of a sandbox from outside it, grouped by the command that started them."""

import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from gitteam.clock import awake_time
from gitteam.sandbox.supervisor import send_signal

_TRUSTED_SECONDS = 2


class _Children:
    """Lists every process's children. All sandboxes share it, and it reads only what is new."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}
        self._children: dict[int, list[int]] = {}
        self._read_at = 0.0
        self._lock = threading.Lock()

    def read(self, max_age: float = 0) -> Mapping[int, Sequence[int]]:
        with self._lock:
            age = awake_time() - self._read_at
            if age >= max_age:
                # After a while, an id may belong to another process.
                self._update(known={} if age > _TRUSTED_SECONDS else self._parents)
            return self._children

    def forget(self) -> None:
        with self._lock:
            self._parents = {}

    def _update(self, known: dict[int, int]) -> None:
        self._parents, self._children = {}, {}
        pids = {0, *psutil.pids()}
        for pid in pids - {0}:
            try:
                parent = known[pid] if known.get(pid) in pids else psutil.Process(pid).ppid()
            except psutil.Error:
                continue
            self._parents[pid] = parent
            self._children.setdefault(parent, []).append(pid)
        self._read_at = awake_time()


_children = _Children()


def child_of(pid: int) -> int:
    """Return the only child of a process, or the process itself if it has none."""
    return min(_children.read().get(pid, [pid]))


class ProcessTable:
    def __init__(self, supervisor: int, temp: Path | None) -> None:
        self._supervisor, self._temp = supervisor, temp

    def by_session(self, max_age: float = 0) -> dict[int, list[int]]:
        """Each command starts a session. A child that starts another counts with its parent."""
        children = dict(_children.read(max_age))
        tops = list(children.get(self._supervisor, ()))
        if sys.platform == "darwin":  # The supervisor cannot adopt orphans there.
            tops += filter(self._has_our_temp_folder, children.get(1, ()))
        sessions: dict[int, list[int]] = defaultdict(list)
        for top in tops:
            family = [top]
            for pid in family:  # The list grows during the loop, until it holds the whole tree.
                family += children.pop(pid, ())
            with suppress(OSError):
                # A command is still in the supervisor's session just after it was forked.
                if (session := os.getsid(top)) != os.getsid(self._supervisor):
                    sessions[session] += family
        return sessions

    def kill(self, sessions: Collection[int]) -> None:
        """Stop the processes until no new one appears, and then kill them."""
        stopped: set[int] = set()
        _children.forget()
        while sessions:
            table = self.by_session()
            found = {pid for each in sessions if each in table for pid in (-each, *table[each])}
            if found <= stopped:
                break
            send_signal(found - stopped, signal.SIGSTOP)
            stopped |= found
        send_signal(stopped, signal.SIGKILL)

    def _has_our_temp_folder(self, pid: int) -> bool:
        with suppress(psutil.Error, OSError):
            return psutil.Process(pid).environ().get("TMPDIR") == str(self._temp)
        return False
