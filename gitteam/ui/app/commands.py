"""Carries out what is typed into the app, and starts runs for it."""

import shlex
import subprocess
import sys

from gitteam.errors import ExitCode, GitteamError, Refused
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir
from gitteam.team.state.run_info import active_run
from gitteam.ui.app.interpreter import TypedCommands
from gitteam.ui.app.prompt import InputTarget
from gitteam.ui.team_status import TeamStatus

_FAILURE_LINES = 25


class AppCommands(TypedCommands):
    """Adds what only the app does: start a run that outlives the app."""

    def __init__(self, paths: TeamPaths) -> None:
        super().__init__(paths)
        self._output = paths.state / "run.log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def own_run_is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def run(self, options: str = "") -> str:
        try:
            self._start(*shlex.split(options))
        except ValueError as error:
            raise GitteamError(f"{error}.", "Quote the options as you would in a shell.") from None
        return ""

    def stop(self) -> str:
        try:
            return super().stop()
        except Refused:
            if not self._process or not self.own_run_is_alive:
                raise
        # The run has only just been started, and cannot be sent a command yet.
        self._process.terminate()
        self._process.wait()
        return "Stopped."

    def send_text(self, line: str, target: InputTarget, status: TeamStatus) -> str:
        if target.item or target.member or line.startswith("@"):
            return super().send_text(line, target, status)
        self._start("--", line)
        return ""

    def _start(self, *arguments: str) -> None:
        if self.own_run_is_alive or active_run(self._paths):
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

    def own_run_failure(self) -> str:
        """Return the last lines of output if the run failed to start or crashed."""
        code = self._process.poll() if self._process else None
        if not code or code < 0 or code == ExitCode.INTERRUPTED:
            return ""
        text = self._output.read_text("utf-8", "replace")
        if code == ExitCode.WORK_REMAINS and "Traceback (most recent call last)" not in text:
            return ""
        return "\n".join(text.splitlines()[-_FAILURE_LINES:])
