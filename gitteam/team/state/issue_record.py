"""Remembers which issues each label has queued, and which reports are posted on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.paths import TeamPaths
from gitteam.records import read_record
from gitteam.storage import write_json

VERSION = 1


@dataclass
class IssueRecord:
    """If the file is lost, the host's list and comments stand in for it."""

    file: Path
    issues: dict[str, list[int]]
    reported: set[str]

    @classmethod
    def load(cls, paths: TeamPaths) -> "IssueRecord":
        file = paths.state / "issues.json"
        try:
            record = read_record(file, VERSION, {"issues": dict, "reported": list}) or {}
        except Damaged:
            record = {}
        return cls(file, record.get("issues", {}), set(record.get("reported", ())))

    def add_issues(self, label: str, numbers: Iterable[int]) -> None:
        known = self.issues.get(label, [])
        if (joined := sorted({*known, *numbers})) != known:
            self.issues[label] = joined
            self._save()

    def add_report(self, mark: str) -> None:
        self.reported.add(mark)
        self._save()

    def _save(self) -> None:
        record = {"version": VERSION, "issues": self.issues, "reported": sorted(self.reported)}
        write_json(self.file, record)
