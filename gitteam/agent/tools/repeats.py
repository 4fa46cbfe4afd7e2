"""Notices a model that makes the same calls over and over."""

import json
from dataclasses import dataclass

from gitteam.model.messages import ContentBlock, calls_in
from gitteam.text import one_line

REPEATS_BEFORE_WARNING = 5
REPEATS_BEFORE_STOPPING = 10
REPEAT_WARNING = (
    f"You have done exactly the same {REPEATS_BEFORE_WARNING} times in a row. "
    "Try something else, or you will be stopped."
)


@dataclass
class Repeats:
    _count: int = 0
    _last_action: str = ""

    def add_reply(self, content: list[ContentBlock], stop_reason: str) -> None:
        calls = [f"{call['name']} {json.dumps(call['input'])}" for call in calls_in(content)]
        action = "; ".join(calls) or f"a reply that ended with {stop_reason}"
        answered_mail = not calls and stop_reason == "end_turn"
        repeated = action == self._last_action and not answered_mail
        self._count = self._count + 1 if repeated else 1
        self._last_action = action

    @property
    def needs_warning(self) -> bool:
        return self._count == REPEATS_BEFORE_WARNING

    @property
    def is_stuck(self) -> bool:
        return self._count >= REPEATS_BEFORE_STOPPING

    def describe(self) -> str:
        return f"It repeated itself {self._count} times: {one_line(self._last_action, 200)}"
