"""Keeps a git running between requests, since starting it costs more than most of its work."""

import math
import os
import subprocess
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BufferedReader
from typing import NamedTuple, TypeVar, TypeVarTuple, cast

from gitteam.git.command import Git, GitError, GitFailed, GitKilled
from gitteam.git.process import start

_T = TypeVar("_T")
_Ts = TypeVarTuple("_Ts")

process_ids: set[int] = set()
"""Those of all kept commands that are running."""


class _Running(NamedTuple):
    process: subprocess.Popen[bytes]
    usable_until: float


class KeptCommand:
    """A git command that answers requests on its input. Threads that overlap each get their own."""

    def __init__(self, git: Git, *args: str, max_age_seconds: float = math.inf) -> None:
        self._git = replace(git)  # A cache of `git` must not keep `git` alive.
        self._args = args
        self._max_age_seconds = max_age_seconds
        self._idle: list[_Running] = []
        weakref.finalize(self, _end_all, self._idle)

    @contextmanager
    def asked(self, request: bytes) -> Iterator[BufferedReader]:
        """Yield git's output. The block reads the whole answer, or raises EOFError if git ends.

        After any other error, or if the block closes the output, the process is not used again.
        """
        running, is_reusable = self._take(), False
        process = running.process
        assert process.stdin and process.stdout and process.stderr
        try:
            process.stdin.write(request)
            process.stdin.flush()
            yield cast(BufferedReader, process.stdout)
            process.stderr.read()  # Warnings would otherwise fill the pipe, and git would wait.
            is_reusable = not process.stdout.closed and time.time() < running.usable_until
        except (EOFError, BrokenPipeError):
            raise self._failure(process) from None
        finally:
            if is_reusable:
                self._idle.append(running)
            else:
                _end(process)

    def _take(self) -> _Running:
        with suppress(IndexError):
            while running := self._idle.pop():
                if running.process.poll() is None and time.time() < running.usable_until:
                    return running
                _end(running.process)
        process = start(self._git, *self._args)
        process_ids.add(process.pid)
        assert process.stderr
        os.set_blocking(process.stderr.fileno(), False)
        return _Running(process, time.time() + self._max_age_seconds)

    def _failure(self, process: subprocess.Popen[bytes]) -> GitError:
        _, stderr = process.communicate()
        if process.returncode < 0:
            return GitKilled(f"`git {self._args[0]}` was killed by signal {-process.returncode}.")
        return GitFailed(self._args[0], os.fsdecode(stderr).strip())


def cached_for_git(make: Callable[[Git, *_Ts], _T]) -> Callable[[Git, *_Ts], _T]:
    """Cache a function's results for as long as its `Git` lives. `Repo.git` lives for a run."""
    made = weakref.WeakKeyDictionary[Git, dict[tuple[*_Ts], _T]]()

    def cached(git: Git, *args: *_Ts) -> _T:
        results = made.setdefault(git, {})
        return results[args] if args in results else results.setdefault(args, make(git, *args))

    return cached


def _end(process: subprocess.Popen[bytes]) -> None:
    process_ids.discard(process.pid)
    with suppress(BrokenPipeError), process:
        process.terminate()  # Unlike a kill, this lets git remove its lock files.


def _end_all(idle: list[_Running]) -> None:
    for running in idle:
        _end(running.process)
