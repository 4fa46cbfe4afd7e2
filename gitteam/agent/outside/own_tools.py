"""Passes the calls of an outside agent's own tools through gitteam's toolbox.

Each tool is replaced by a placeholder that waits while the agent does the work, so the role's
limits, hooks and events apply exactly as they do in the built-in loop.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.tools.toolbox import Toolbox, current_call

FILE_AND_SHELL_TOOLS = ("Read", "Grep", "Glob", "Write", "Edit", "Bash")
WEB_TOOLS = ("WebSearch", "WebFetch")


class _AnyArguments(BaseModel):
    """Accepts anything, because the agent validates the arguments itself."""

    model_config = ConfigDict(extra="allow")


@dataclass
class _Call:
    task: asyncio.Task[ToolResult]
    allowed: asyncio.Future[dict[str, Any]] = field(default_factory=asyncio.Future)
    result: asyncio.Future[ToolResult] = field(default_factory=asyncio.Future)


class OwnTools:
    def __init__(self, toolbox: Toolbox) -> None:
        self.names: Sequence[str] = ()
        self._toolbox = toolbox
        self._calls: dict[str, _Call] = {}

    def enable(self, names: Sequence[str]) -> None:
        self.names = names
        for name in names:
            original = self._toolbox.get(name)
            if original or name in WEB_TOOLS:
                writes = original.writes if original else False
                self._toolbox.put(Tool(name, "", _AnyArguments, self._placeholder, writes=writes))

    async def start(self, call_id: str, tool: str, arguments: dict[str, Any]) -> ToolResult | None:
        """Run the checks that precede a call. Return the refusal, or None if the call may run."""
        if tool not in self.names:
            return ToolResult("That tool is not yours here. Use gitteam's tools.", is_error=True)
        if call_id not in self._calls:
            task = asyncio.create_task(self._toolbox.call(call_id, tool, arguments))
            self._calls[call_id] = _Call(task)
        call = self._calls[call_id]
        either: list[asyncio.Future[Any]] = [call.allowed, call.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return None if call.allowed.done() else self._calls.pop(call_id).task.result()

    def allowed_arguments(self, call_id: str) -> dict[str, Any]:
        """Return the arguments of a call that may run, as the hooks have left them."""
        return self._calls[call_id].allowed.result()

    async def finish(self, call_id: str, result: ToolResult) -> ToolResult | None:
        """Return the result with any hook's objection added, or None if the call never started."""
        if not (call := self._calls.pop(call_id, None)):
            return None
        call.result.set_result(result)
        return await call.task

    async def cancel_unfinished(self) -> None:
        tasks = [call.task for call in self._calls.values()]
        self._calls.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _placeholder(self, arguments: _AnyArguments) -> ToolResult:
        call = self._calls[current_call.get()]
        call.allowed.set_result(arguments.model_dump())
        return await call.result
