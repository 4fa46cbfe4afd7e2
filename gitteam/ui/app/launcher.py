"""Starts a run as a process of its own, which outlives the app."""

import subprocess
import sys

from gitteam.errors import ExitCode, Refused
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir
from gitteam.team.state.run_info import active_run

_FAILURE_LINES = 25


class Launcher:
    def __init__(self, paths: TeamPaths) -> None:
        self._paths = paths
        self._output = paths.state / "run.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self, *arguments: str) -> None:
        if self.alive or active_run(self._paths):
            raise Refused("A run is active already.", "Tell the lead what you want, or /stop it.")
        private_dir(self._output.parent)
        # -P: nothing is imported from the checkout, where agents' code lands.
        gitteam = [sys.executable, "-P", "-m", "gitteam"]
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [*gitteam, "run", "--team", self._paths.team, "--stay", "--attended", *arguments],
                cwd=self._paths.repo.root,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=output,
                start_new_session=True,
            )

    def interrupt(self) -> None:
        """For a run so young that it takes no orders yet."""
        if self._process:
            self._process.terminate()
            self._process.wait()

    def failure(self) -> str:
        """What a run that could not start, or that broke, had to say."""
        code = self._process and self._process.poll()
        if not code or code < 0 or code == ExitCode.INTERRUPTED:
            return ""
        text = self._output.read_text("utf-8", "replace")
        if code == ExitCode.WORK_REMAINS and "Traceback (most recent call last)" not in text:
            return ""
        return "\n".join(text.splitlines()[-_FAILURE_LINES:])
