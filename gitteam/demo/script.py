"""What a script is made of: replies, and matchers that say which agent gets them."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gitteam.demo.request import Block, ReceivedRequest

Matcher = Callable[[ReceivedRequest], bool]


@dataclass(frozen=True)
class ScriptedReply:
    blocks: tuple[Block, ...] = ()
    delay: float = 0
    condition: Callable[[], object] | None = None

    def __add__(self, other: "ScriptedReply") -> "ScriptedReply":
        return replace(self, blocks=self.blocks + other.blocks)

    def after(self, seconds: float) -> "ScriptedReply":
        return replace(self, delay=seconds)

    def once(self, condition: threading.Event | Callable[[], object]) -> "ScriptedReply":
        """Delay the reply until the event is set or the predicate is true."""
        ready = condition.is_set if isinstance(condition, threading.Event) else condition
        return replace(self, condition=ready)


Script = list[tuple[Matcher, Iterator[ScriptedReply]]]
"""A request is answered by the first entry that matches it and has a reply left."""


def say(text: str) -> ScriptedReply:
    return ScriptedReply(({"type": "text", "text": text},))


def call(tool: str, /, **arguments: Any) -> ScriptedReply:
    return ScriptedReply(({"type": "tool_use", "name": tool, "input": arguments},))


def ship(summary: str = "It does what the task asks.") -> ScriptedReply:
    return call("Verdict", verdict="SHIP", summary=summary, findings=[])


def fix_first(
    file: str,
    quote: str,
    problem: str = "This line is wrong.",
    *,
    line: int = 1,
    fix: str = "Correct it.",
    severity: str = "major",
    verdict: str = "FIX FIRST",
) -> ScriptedReply:
    place = {"file": file, "line": line, "quote": quote}
    finding = {"severity": severity, **place, "problem": problem, "fix": fix}
    return call("Verdict", verdict=verdict, summary=problem, findings=[finding])


def holder_of(tool: str, *texts: str) -> Matcher:
    """Match an agent that has `tool`, and whose first message contains all of `texts`."""
    return lambda request: (
        request.offers(tool) and all(text in request.first_message for text in texts)
    )


def lead(*texts: str) -> Matcher:
    return holder_of("TaskUpdate", *texts)


def teammate(*texts: str) -> Matcher:
    return holder_of("Submit", *texts)


def reviewer(*texts: str) -> Matcher:
    return holder_of("Verdict", *texts)
