"""Keeps the subagents that run in the background, and has the tools that read and stop them."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from gitteam.agent.base import Note, Tool, ToolResult
from gitteam.agent.subagent_run import SubagentId
from gitteam.agent.transcript import Transcript, read_steps
from gitteam.errors import GitteamError
from gitteam.model.messages import ContentBlock, calls_in
from gitteam.text import one_line

REPORT_PREFIX = "subagent:"
_STARTED = re.compile(r"Started in the background as (\S+)\. ")
_ENDED = re.compile(r"(\S+) (?:has ended|is stopped)\.")
_LONGEST_WAIT_MS = 600_000
_STEPS_SHOWN = 10
_LONGEST_STEP = 300


class TaskOutputArguments(BaseModel):
    task_id: str
    block: bool = True
    timeout: float = Field(30_000, ge=0)


class TaskStopArguments(BaseModel):
    task_id: str = Field(validation_alias=AliasChoices("task_id", "shell_id"))


@dataclass(frozen=True)
class _Job:
    subagent: str
    report: asyncio.Task[str]


@dataclass
class BackgroundSubagents:
    """The transcript shows which subagents are still due to report, so a crash loses none."""

    transcript: Transcript
    """This is the caller's."""
    run: Callable[[str, dict[str, Any]], Coroutine[Any, Any, str]]
    """Runs the Agent call with this id and these arguments, and returns its report."""
    _jobs: dict[str, _Job] = field(default_factory=dict)
    """These have not reported yet. The key is the id of the Agent call."""

    def tools(self) -> list[Tool[Any]]:
        read = "Get a background subagent's report or progress. `block` waits `timeout` ms for it."
        stop = "Stop a background subagent."
        return [
            Tool("TaskOutput", read, TaskOutputArguments, self._output, repeatable=True),
            Tool("TaskStop", stop, TaskStopArguments, self._stop, repeatable=True),
        ]

    def start(self, call_id: str, arguments: dict[str, Any], subagent: str) -> ToolResult:
        if call_id not in self._jobs:
            self._jobs[call_id] = _Job(subagent, asyncio.create_task(self.run(call_id, arguments)))
        return ToolResult(
            f"Started in the background as {subagent}. Its report will come as a message; to wait "
            "for it, reply without a tool call. It is stopped if you hand in your work first."
        )

    def reports(self) -> list[Note]:
        return [
            Note(REPORT_PREFIX + call_id, job.report.result())
            for call_id, job in self._jobs.items()
            if job.report.done()
        ]

    def mark_read(self, note_id: str) -> None:
        self._jobs.pop(note_id.removeprefix(REPORT_PREFIX), None)

    async def wait_for_report(self) -> None:
        self._restart_after_crash()
        if reports := [job.report for job in self._jobs.values()]:
            await asyncio.wait(reports, return_when=asyncio.FIRST_COMPLETED)

    async def aclose(self) -> None:
        await _cancel([job.report for job in self._jobs.values()])

    async def _output(self, call: TaskOutputArguments) -> ToolResult:
        self._restart_after_crash()
        reports = [job.report for job in self._jobs.values() if job.subagent == call.task_id]
        if not reports:
            return ToolResult(await self._last_answer(call.task_id))
        if call.block:
            await asyncio.wait(reports, timeout=min(call.timeout, _LONGEST_WAIT_MS) / 1000)
        if all(report.done() for report in reports):
            return _ended(call.task_id, self._take(call.task_id))
        return ToolResult(f"{call.task_id} is still working.{await self._progress(call.task_id)}")

    async def _stop(self, call: TaskStopArguments) -> ToolResult:
        self._restart_after_crash()
        if not (reports := self._take(call.task_id)):
            return ToolResult(await self._last_answer(call.task_id))
        if all(report.done() for report in reports):
            return _ended(call.task_id, reports)
        await _cancel(reports)
        subagent = SubagentId.parse(call.task_id)
        place = f"on {subagent.branch}" if subagent.isolated else "in your files"
        return ToolResult(
            f"{subagent} is stopped. Any changes that it made stay {place}, and `resume` "
            f"continues it.{await self._progress(call.task_id)}"
        )

    def _take(self, subagent: str) -> list[asyncio.Task[str]]:
        """Remove the subagent's jobs, so that its report does not also come as a message."""
        calls = [call_id for call_id, job in self._jobs.items() if job.subagent == subagent]
        return [self._jobs.pop(call_id).report for call_id in calls]

    async def _last_answer(self, name: str) -> str:
        try:
            steps = await self._steps(str(SubagentId.parse(name)))
        except GitteamError:
            steps = []
        if not steps:
            running = ", ".join(job.subagent for job in self._jobs.values()) or "none"
            raise GitteamError(f"You have no subagent `{one_line(name)}`.", f"Running: {running}.")
        return f"{name} is not running. Its last step:\n{steps[-1]}"

    async def _progress(self, subagent: str) -> str:
        latest = (await self._steps(subagent))[-_STEPS_SHOWN:]
        return "".join(f"\n{one_line(step, _LONGEST_STEP)}" for step in latest)

    async def _steps(self, subagent: str) -> list[str]:
        path = self.transcript.path
        steps = await asyncio.to_thread(read_steps, path.parent, f"{path.stem}.{subagent}")
        return [f"[{step.kind}] {step.text}" for step in steps]

    def _restart_after_crash(self) -> None:
        due: dict[str, tuple[ContentBlock, str]] = {}
        for call, text in self._answered_calls():
            if call["name"] == "Agent" and (started := _STARTED.match(text)):
                due[call["id"]] = call, started[1]
            elif call["name"] in ("TaskOutput", "TaskStop") and (ended := _ENDED.match(text)):
                due = {key: each for key, each in due.items() if each[1] != ended[1]}
        for call, subagent in due.values():
            if REPORT_PREFIX + call["id"] not in self.transcript.note_ids:
                self.start(call["id"], call["input"], subagent)

    def _answered_calls(self) -> Iterator[tuple[ContentBlock, str]]:
        blocks = [block for message in self.transcript.messages for block in message["content"]]
        calls = {call["id"]: call for call in calls_in(blocks)}
        for block in blocks:
            if block["type"] == "tool_result" and block["tool_use_id"] in calls:
                yield calls[block["tool_use_id"]], block["content"]


def _ended(subagent: str, reports: list[asyncio.Task[str]]) -> ToolResult:
    return ToolResult("\n".join([f"{subagent} has ended.", *(each.result() for each in reports)]))


async def _cancel(tasks: list[asyncio.Task[str]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
