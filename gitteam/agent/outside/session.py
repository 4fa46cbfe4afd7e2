"""An outside agent's own session for one conversation, and what it has cost."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from gitteam.agent.base import Assignment
from gitteam.agent.transcript import Transcript
from gitteam.events import EventLog, ModelCalled
from gitteam.model.budget import Budget
from gitteam.model.prices import Usage
from gitteam.storage import check_version, write_json

VERSION = 1


@dataclass
class OutsideSession:
    job: Assignment
    transcript: Transcript
    budget: Budget
    events: EventLog
    id: str | None = None
    cost_usd: float = 0
    _since: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self._path.exists():
            saved = json.loads(self._path.read_bytes())
            check_version(saved.get("version"), VERSION, str(self._path))
            self.id, self.cost_usd = saved["id"], saved["cost_usd"]

    def become(self, session_id: str | None) -> None:
        if session_id != self.id:
            self.id, self.cost_usd = session_id, 0
            self._save()

    def charge(self, model: str, usage: Usage, cost_usd: float | None) -> None:
        now = time.monotonic()
        call = ModelCalled(
            role=self.job.role.name,
            model=model,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cost_usd=cost_usd,
            seconds=now - self._since,
            **self.job.labels,
        )
        self._since = now
        self.budget.record(call)
        self.events.emit(call)
        self.transcript.tally.tokens += usage.total
        self.transcript.tally.cost_usd += cost_usd or 0
        self.cost_usd += cost_usd or 0
        self._save()

    @property
    def _path(self) -> Path:
        return self.transcript.path.with_suffix(".session.json")

    def _save(self) -> None:
        write_json(self._path, {"version": VERSION, "id": self.id, "cost_usd": self.cost_usd})
