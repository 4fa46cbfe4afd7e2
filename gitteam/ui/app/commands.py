"""Carries out what is typed into the app, and starts runs for it."""

import shlex
import subprocess
import sys

from gitteam.errors import ExitCode, GitteamError, Refused
from gitteam.paths import TeamPaths
from gitteam.storage import private_dir
from gitteam.team.state.run_info import active_run
from gitteam.ui.app.prompt import InputTarget
from gitteam.ui.team_status import ActionItem, TeamStatus
from gitteam.ui.user_commands import UserCommands

_FAILURE_LINES = 25


class AppCommands(UserCommands):
    """Adds what only the app does: take plain text, and start a run that outlives the app."""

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
        if line.startswith("@"):
            member, _, text = line[1:].partition(" ")
            if not text.strip():
                raise GitteamError("Write it as @NAME TEXT")
            return self.say(member.rstrip(",:"), text.strip())
        if target.item:
            return self._reply(line, target.item, status)
        if target.member:
            return self.say(target.member, line)
        self._start("--", line)
        return ""

    def _reply(self, line: str, item: ActionItem, status: TeamStatus) -> str:
        if item not in status.action_items.values():
            raise Refused("What you were replying to has changed.", "Nothing was sent.")
        task, word = item.task_id or "", line.lower().rstrip(".!")
        if item.kind == "question":
            return self.answer(task, line)
        if word in ("y", "yes", "ok", "approve"):
            return self.approve(task)
        return self.reject(task, "" if word in ("n", "no", "reject") else line)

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
