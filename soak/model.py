"""The scripted coders and reviewer, behind the server that refuses what the real API refuses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gitteam.demo.script import ScriptedReply, call, fix_first, say, ship
from soak.faults import Kind, PointNames
from soak.scenario import TASKS, Scenario, files_of
from tests.support.model_request import RecordedRequest
from tests.support.script import cut_stream, http_error
from tests.support.scripted_model import ScriptedModel

MAIL_TO_USER = "A word from the coder."
OBJECTION = "It is sloppy."
CI_FAILURE = "The change was tested on a clean checkout"


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]
    result: str
    failed: bool


def tool_calls(request: RecordedRequest) -> list[ToolCall]:
    blocks = [block for turn in request.turns for block in turn.blocks]
    uses = {block["id"]: block for block in blocks if block["type"] == "tool_use"}
    calls = []
    for result in (block for block in blocks if block["type"] == "tool_result"):
        use, failed = uses[result["tool_use_id"]], bool(result.get("is_error"))
        calls.append(ToolCall(use["name"], use["input"], str(result.get("content")), failed))
    return calls


def task_of(request: RecordedRequest) -> str:
    return next((task for task in TASKS if f"<{task}>" in request.first_message), "")


def role_of(request: RecordedRequest) -> str:
    if request.offers("Submit"):
        return "coder"
    return "reviewer" if request.offers("Verdict") else "other"


class Model(ScriptedModel):
    def __init__(self, scenario: Scenario, at_point: Callable[[str], Kind | None]) -> None:
        """`at_point` is told of each call, and returns the fault to answer it with, if any."""
        super().__init__()
        self.shipped: list[str] = []
        """What the reviewer had been shown each time that it said SHIP."""
        self._scenario, self._at_point, self._names = scenario, at_point, PointNames()
        self.on(lambda request: not request.offers("Objections"), self._answer, repeat=True)

    def conversations(self, task: str) -> list[RecordedRequest]:
        return [r for r in self.requests if role_of(r) == "coder" and task_of(r) == task]

    def _answer(self, request: RecordedRequest) -> ScriptedReply:
        role, task = role_of(request), task_of(request)
        reply = say("Noted.")
        if role == "coder":
            reply = self._code(request, task)
        elif role == "reviewer":
            reply = ship()
            if "\n+sloppy" in request.first_message:
                reply = fix_first("a-new.txt", "sloppy", OBJECTION)
        match self._at_point(self._names.next(f"{role} {task}: model call")):
            case Kind.MODEL_CUT:
                return cut_stream(reply)
            case Kind.MODEL_OVERLOADED:
                return http_error(529, "overloaded_error")
            case Kind.MODEL_REFUSES | Kind.MODEL_KILL:
                return http_error(400, "invalid_request_error")
        if reply == ship():
            self.shipped.append(request.first_message)
        return reply

    def _code(self, request: RecordedRequest, task: str) -> ScriptedReply:
        """Make the next call that has not succeeded. None is repeated, so lost work shows."""
        # Mail that "may have taken effect" is not sent again, so a second copy is gitteam's doing.
        done = [
            call(made.name, **made.arguments)
            for made in tool_calls(request)
            if not made.failed or (made.name == "SendMessage" and "interrupted" in made.result)
        ]
        was_sent_back = OBJECTION in request.text or CI_FAILURE in request.text
        steps = (step for step in self._steps(task, was_sent_back) if step not in done)
        return next(steps, call("Submit", summary=f"Do job {task}"))

    def _steps(self, task: str, was_sent_back: bool) -> list[ScriptedReply]:
        edit, new = (call("Write", file_path=n, content=c) for n, c in files_of(task).items())
        if task == "b":
            return [edit, call("SendMessage", to="user", message=MAIL_TO_USER), new]
        if not was_sent_back:
            new = call("Write", file_path="a-new.txt", content=f"{self._scenario.flaw}\n")
        return [edit, call("Bash", command="sleep 600 >/dev/null 2>&1 &"), new]
