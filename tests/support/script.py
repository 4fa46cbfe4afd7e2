"""What tests add to the demo's scripts: faults, computed replies and replies chosen by turn."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gitteam.demo.request import Block
from gitteam.demo.script import Matcher, ScriptedReply, call
from tests.support.model_request import RecordedRequest


@dataclass(frozen=True)
class CustomReply(ScriptedReply):
    """A reply that also controls the HTTP response and the stream."""

    stop_reason: str | None = None
    usage: Mapping[str, object] = field(default_factory=dict)
    """These token counts replace the server's own."""
    thinks: bool = True
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    error: Block | None = None
    """The body of an HTTP error. With status 200 it is an event in the middle of the stream."""
    cut: bool = False
    model: str = ""
    """The model that the server says has answered, if that is not the requested name."""
    fallback: str = ""
    """The requested model refuses. This one answers, if the request allows a fallback."""
    declined: tuple[Block, ...] = ()
    """What the requested model had written before it refused."""
    declined_tokens: int = 0

    @classmethod
    def of(cls, reply: ScriptedReply, **changes: object) -> "CustomReply":
        return cls(**(vars(reply) | changes))


Step = ScriptedReply | Callable[[RecordedRequest], ScriptedReply]


def http_error(
    status: int,
    kind: str = "api_error",
    message: str = "A scripted failure.",
    headers: Mapping[str, str] | None = None,
) -> CustomReply:
    error = {"type": kind, "message": message}
    return CustomReply(status=status, error=error, headers=headers or {})


def stream_error(
    kind: str = "overloaded_error", message: str = "A scripted failure."
) -> CustomReply:
    return CustomReply(error={"type": kind, "message": message})


def cut_stream(reply: ScriptedReply) -> CustomReply:
    """Close the stream in the middle of the reply's last block."""
    return CustomReply.of(reply, cut=True)


def raw_call(tool: str, arguments: str) -> ScriptedReply:
    """Stream `arguments` as they are, as the API does for a tool with eager input streaming."""
    return ScriptedReply(({"type": "tool_use", "name": tool, "input": {}, "raw_input": arguments},))


def stopping(reply: ScriptedReply, stop_reason: str) -> CustomReply:
    return CustomReply.of(reply, stop_reason=stop_reason)


def using(reply: ScriptedReply, **usage: object) -> CustomReply:
    return CustomReply.of(reply, usage=usage)


def anyone(*texts: str) -> Matcher:
    """Match any agent whose first message contains all of `texts`."""
    return lambda request: all(text in request.first_message for text in texts)


@dataclass
class _Rule:
    matches: Matcher
    steps: tuple[Step, ...]
    repeated: tuple[Step, ...]
    by_turn: bool
    used: int = 0


class Rules:
    """The first matching rule with a step left answers, or else the first one that repeats."""

    def __init__(self) -> None:
        self._rules: list[_Rule] = []
        self._lock = threading.Lock()

    def add(
        self, matches: Matcher, *steps: Step, repeat: bool = False, by_turn: bool = False
    ) -> None:
        """Answer matching requests with `steps` in order. With `repeat`, the last never runs out.

        `by_turn` picks the step by the request's turn, so a request made twice gets one answer.
        """
        once, repeated = (steps[:-1], steps[-1:]) if repeat else (steps, ())
        with self._lock:
            self._rules.append(_Rule(matches, once, repeated, by_turn))

    def answer(self, request: RecordedRequest) -> ScriptedReply | None:
        step = self._next_step(request)
        if step is None and request.offers("Objections"):
            # Unless the test scripts the refuter, it lets every finding stand.
            return call("Objections", objections=[])
        return step(request) if callable(step) else step

    def _next_step(self, request: RecordedRequest) -> Step | None:
        with self._lock:
            rules = [rule for rule in self._rules if rule.matches(request)]
            for rule in rules:
                position = request.turn if rule.by_turn else rule.used
                if position < len(rule.steps):
                    rule.used += 1
                    return rule.steps[position]
            return next((step for rule in rules for step in rule.repeated), None)
