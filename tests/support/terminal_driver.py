"""Drives gitteam on a real pseudo-terminal, and keeps the screen as a terminal would show it."""

import os
import shlex
import time

import pexpect
import pyte

from tests.support.project import GITTEAM

SHELL_PROMPT = "shell$ "


class Terminal:
    """Starts an interactive shell, so that jobs and what reaches the shell are real too."""

    def __init__(self, project, term="xterm"):
        env = {**os.environ, "TERM": term, "PS1": SHELL_PROMPT}
        self.shell = pexpect.spawn(
            "bash",
            ["--norc", "--noprofile", "--noediting"],
            cwd=project.root,
            env=env,
            dimensions=(200, 120),
            encoding="utf-8",
        )
        self._screen = pyte.Screen(120, 200)
        self._stream = pyte.Stream(self._screen)
        self.screen = ""
        self.sees(SHELL_PROMPT.strip())

    @property
    def lines(self):
        return self.screen.split("\n")

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, f"It never came true on:\n{self.screen}"
            if self.shell.expect([r"(?s).+", pexpect.TIMEOUT], timeout=0.2) == 0:
                self._stream.feed(self.shell.after)
                self.screen = self._text()

    def _text(self):
        # pyte's own `display` measures every cell, which is slow.
        rows = (self._screen.buffer[number] for number in range(self._screen.lines))
        lines = ("".join(row[x].data for x in range(max(row, default=-1) + 1)) for row in rows)
        return "\n".join(line.rstrip() for line in lines).rstrip()

    def sees(self, text, times=1):
        self.until(lambda: self.screen.count(text) >= times)

    def type(self, text):
        self.shell.send(text)

    def answer(self, question, text, times=1):
        self.sees(question, times)
        self.type(f"{text}\n")

    def start(self, *args, ending='; echo "exit=$?."'):
        self.type(f"{shlex.join([*GITTEAM, *args])}{ending}\n")

    def ends_with(self, code):
        self.until(lambda: self.lines[-1] == SHELL_PROMPT.strip() and "\nexit=" in self.screen)
        assert f"exit={code}." in self.lines, self.screen
        assert "Traceback" not in self.screen, self.screen
