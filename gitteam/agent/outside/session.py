"""Stores the id and the cost of an outside agent's own session for one conversation."""

import json
from pathlib import Path

from gitteam.storage import check_version, write_json

VERSION = 1


class OutsideSession:
    def __init__(self, transcript: Path) -> None:
        self._path = transcript.with_suffix(".session.json")
        self.id: str | None = None
        self.cost_usd: float = 0
        if self._path.exists():
            saved = json.loads(self._path.read_bytes())
            check_version(saved.get("version"), VERSION, str(self._path))
            self.id, self.cost_usd = saved["id"], saved["cost_usd"]

    def set_id(self, session_id: str | None) -> None:
        if session_id != self.id:
            self.id, self.cost_usd = session_id, 0
            self._save()

    def add_cost(self, usd: float) -> None:
        self.cost_usd += usd
        self._save()

    def _save(self) -> None:
        write_json(self._path, {"version": VERSION, "id": self.id, "cost_usd": self.cost_usd})
