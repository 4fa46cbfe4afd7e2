"""Runs a gitteam command in a forked process, which saves importing gitteam every time."""

import ctypes
import faulthandler
import gc
import importlib
import os
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gitteam.cli.main import main
from soak.machine import Machine
from soak.model import Model

_SECONDS_TO_END = 120
_SECONDS_FOR_LEFTOVERS = 20
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_IMPORTED_BY_A_RUN = (
    *("gitteam.cli.commands.run", "gitteam.team.start.launch", "gitteam.gate.landers.local"),
    *("gitteam.cli.commands.changes", "gitteam.team.user.verify"),
    *("gitteam.model.providers.anthropic.provider", "genai_prices.data", "httpcore2"),
)


@dataclass(frozen=True)
class Finished:
    args: Sequence[str]
    started: float
    exit_code: int
    output: str
    hung: bool
    leftovers: list[str]
    """The processes that outlived the command."""


def import_gitteam() -> None:
    """Import once what every run would import."""
    for module in _IMPORTED_BY_A_RUN:
        importlib.import_module(module)
    gc.freeze()


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def adopt_orphans() -> None:
    """Become the parent of every process that a command leaves behind."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Command:
    def __init__(
        self, machine: Machine, model: Model, args: Sequence[str], prepare: Callable[[], None]
    ) -> None:
        """Start the command. `prepare` runs first, in the new process."""
        self._model, self._args, self._started = model, args, time.time()
        self._output = machine.folder / "output"
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._enter(machine)
                prepare()
                main()
            except SystemExit as end:
                _exit(end.code if isinstance(end.code, int) else 0)
            finally:
                traceback.print_exc()
                _exit(1)

    def kill(self) -> None:
        os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> Finished:
        """Serve the model until the command ends."""
        ended, deadline, hung = os.pidfd_open(self._pid), time.monotonic() + _SECONDS_TO_END, False
        while True:
            seconds = max(0, deadline - time.monotonic())
            ready = select.select([ended, self._model], [], [], seconds)[0]
            if ended in ready:
                break
            if ready:
                self._model.handle_request()
            else:
                hung = True
                os.kill(self._pid, signal.SIGABRT)  # It prints where each thread is, and ends.
        os.close(ended)
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        output = self._output.read_text(errors="replace")
        return Finished(self._args, self._started, code, output, hung, _end_leftovers())

    def _enter(self, machine: Machine) -> None:
        end_with_parent()
        os.setsid()
        os.chdir(machine.checkout)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(self._output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        faulthandler.enable()
        os.environ["ANTHROPIC_BASE_URL"] = self._model.url
        sys.argv = ["gitteam", *self._args]


def _exit(code: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _end_leftovers() -> list[str]:
    """Give the orphans time to end by themselves, then kill the rest and return their commands."""
    deadline, killed = time.monotonic() + _SECONDS_FOR_LEFTOVERS, []
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return killed
        if time.monotonic() > deadline:
            for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                killed.append(Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " "))
                os.kill(int(pid), signal.SIGKILL)
        time.sleep(0.01)
