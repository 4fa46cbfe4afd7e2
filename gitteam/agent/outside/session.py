"""Stores the id and the cost of an outside agent's own session for one conversation."""

from contextlib import suppress
from pathlib import Path

from gitteam.errors import Damaged
from gitteam.records import NUMBER, read_record
from gitteam.storage import write_json

VERSION = 1
SHAPE = {"id": str | None, "cost_usd": NUMBER}


class OutsideSession:
    def __init__(self, transcript: Path) -> None:
        self._path = transcript.with_suffix(".session.json")
        self.id: str | None = None
        self.cost_usd: float = 0
        with suppress(Damaged):  # Without an id, the agent starts a new session from a recap.
            if saved := read_record(self._path, VERSION, SHAPE):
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
