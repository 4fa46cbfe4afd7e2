"""The language that a scripted model's part is written in."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.demo.request import Block, Request

Who = Callable[[Request], bool]


@dataclass(frozen=True)
class ScriptedReply:
    blocks: tuple[Block, ...] = ()
    stop_reason: str | None = None
    """By default `tool_use` if it calls a tool, else `end_turn`."""
    usage: Mapping[str, Any] = field(default_factory=dict)
    """Laid over the counted usage."""
    thinks: bool = True
    delay: float = 0
    condition: Callable[[], object] | None = None
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    error: Block | None = None
    """The body of an HTTP error; with status 200, an event in the middle of the stream."""
    cut: bool = False

    def __add__(self, other: "ScriptedReply") -> "ScriptedReply":
        return replace(self, blocks=self.blocks + other.blocks)

    def after(self, seconds: float) -> "ScriptedReply":
        return replace(self, delay=seconds)

    def once(self, condition: threading.Event | Callable[[], object]) -> "ScriptedReply":
        """Hold the reply until the event is set or the predicate is true."""
        ready = condition.is_set if isinstance(condition, threading.Event) else condition
        return replace(self, condition=ready)

    def stopping(self, stop_reason: str) -> "ScriptedReply":
        return replace(self, stop_reason=stop_reason)

    def using(self, **usage: Any) -> "ScriptedReply":
        return replace(self, usage=usage)


Line = ScriptedReply | Callable[[Request], ScriptedReply]


def say(text: str) -> ScriptedReply:
    """With no text, the reply has no content at all, as a small model's can."""
    return ScriptedReply(({"type": "text", "text": text},)) if text else ScriptedReply(thinks=False)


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


def http_error(
    status: int,
    kind: str = "api_error",
    message: str = "A scripted failure.",
    headers: Mapping[str, str] | None = None,
) -> ScriptedReply:
    return ScriptedReply(
        status=status, error={"type": kind, "message": message}, headers=headers or {}
    )


def stream_error(
    kind: str = "overloaded_error", message: str = "A scripted failure."
) -> ScriptedReply:
    return ScriptedReply(error={"type": kind, "message": message})


def cut_stream(reply: ScriptedReply) -> ScriptedReply:
    """The stream closes in the middle of the reply's last block."""
    return replace(reply, cut=True)


def anyone(*texts: str) -> Who:
    """Matches the conversations whose first message holds every one of `texts`."""
    return lambda request: all(text in request.first_message for text in texts)


def holder_of(tool: str, *texts: str) -> Who:
    return lambda request: bool(request.offered(tool)) and anyone(*texts)(request)


def lead(*texts: str) -> Who:
    return holder_of("TaskUpdate", *texts)


def teammate(*texts: str) -> Who:
    return holder_of("Submit", *texts)


def reviewer(*texts: str) -> Who:
    return holder_of("Verdict", *texts)


@dataclass
class _Part:
    who: Who
    lines: tuple[Line, ...]
    repeat: bool
    by_turn: bool
    spoken: int = 0

    def position(self, request: Request) -> int:
        return request.turn if self.by_turn else self.spoken


class Script:
    """The first matching part with a line left answers; failing that, the first that repeats."""

    def __init__(self) -> None:
        self._parts: list[_Part] = []
        self._lock = threading.Lock()

    def on(self, who: Who, *lines: Line, repeat: bool = False, by_turn: bool = False) -> None:
        """Give `lines` in order; with `repeat`, the last serves for ever.

        `by_turn` picks the line by `Request.turn`, so a request made twice gets the same answer.
        """
        with self._lock:
            self._parts.append(_Part(who, lines, repeat, by_turn))

    def answer(self, request: Request) -> ScriptedReply | None:
        line = self._next_line(request)
        if line is None and request.offered("Objections"):
            # Unless it has a part, the refuter lets every finding stand.
            return call("Objections", objections=[])
        return line(request) if callable(line) else line

    def _next_line(self, request: Request) -> Line | None:
        with self._lock:
            parts = [part for part in self._parts if part.who(request)]
            for part in parts:
                position = part.position(request)
                if position < len(part.lines) - part.repeat:
                    part.spoken += 1
                    return part.lines[position]
            return next((part.lines[-1] for part in parts if part.repeat), None)
