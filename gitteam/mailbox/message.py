"""Defines the fields of a stored message."""

import json
from dataclasses import dataclass
from typing import Any

RUN = "run"
"""Mail to this recipient controls the run, as in pause or stop. No model reads it."""
QUIET = "notice"
"""The kind of mail that goes in with the next model call, but never causes one."""
EVERYONE = "all"
TO_ALL = "all-"
"""The copies of a message from the person to everyone share a trace id that starts with this."""


@dataclass(frozen=True, kw_only=True)
class Message:
    id: str
    time: float
    sender: str
    recipient: str
    text: str
    kind: str = "message"
    task_id: str | None = None
    task_type: str | None = None
    dependencies: tuple[str, ...] = ()
    acceptance_criteria: tuple[str, ...] = ()
    payload: dict[str, Any] | None = None
    status: str | None = None
    trace_id: str | None = None

    @property
    def full_text(self) -> str:
        """Return the text, and the payload as JSON if there is one."""
        if not self.payload:
            return self.text
        return f"{self.text}\nPayload: {json.dumps(self.payload, ensure_ascii=False)}"
