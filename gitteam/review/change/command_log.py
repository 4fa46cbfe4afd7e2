"""Records the commands of one reviewer in a file, so that a resumed review still has them."""

from pathlib import Path

from gitteam.errors import Damaged
from gitteam.records import read_record
from gitteam.secrets import Secrets
from gitteam.storage import write_json
from gitteam.text import one_line, plural

VERSION = 1
_MOST_LINES = 50
_LONGEST_COMMAND = 500


class CommandLog:
    """Its calls block."""

    def __init__(self, path: Path, reviewer: str, secrets: Secrets) -> None:
        self._path, self._reviewer, self._secrets = path, reviewer, secrets
        self._lines: list[str] = []
        try:
            if record := read_record(path, VERSION, {"commands": list}):
                self._lines = list(map(str, record["commands"]))
        except Damaged:
            self._lines = [f"{reviewer}: the record of its earlier commands is damaged"]
        self.is_resumed = bool(self._lines)

    def lines(self) -> tuple[str, ...]:
        """Return a line for each command, but only a count for those beyond the limit."""
        lines, more = self._lines[:_MOST_LINES], len(self._lines) - _MOST_LINES
        if more > 0:
            lines.append(f"{self._reviewer}: {plural(more, 'more command')}")
        return tuple(lines)

    def add(self, command: str, where: str) -> None:
        """Record a command before it starts, since the review may not live to see it end."""
        self._lines.append("")
        self.finish(command, where, "interrupted")

    def finish(self, command: str, where: str, status: str) -> None:
        """Record how the last command ended."""
        # Cutting it first could leave a part of a secret, which would no longer be recognized.
        shown = one_line(
            self._secrets.redact(command).strip().replace("\n", " ↵ "), _LONGEST_COMMAND
        )
        self._lines[-1] = f"{self._reviewer}, {where}, {status}: {shown}"
        write_json(self._path, {"version": VERSION, "commands": self._lines})
