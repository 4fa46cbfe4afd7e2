"""Passes the calls of an outside agent's own tools through gitteam's toolbox.

Each tool gets a stand-in that waits while the agent does the work, so the role's limits, hooks and
events apply exactly as they do in the built-in loop.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.tools.toolbox import Toolbox, current_call

FILE_AND_SHELL_TOOLS = ("Read", "Grep", "Glob", "Write", "Edit", "Bash")
WEB_TOOLS = ("WebSearch", "WebFetch")


class _AnyArguments(BaseModel):
    """The agent checks its own."""


@dataclass
class _Call:
    through_toolbox: asyncio.Task[ToolResult]
    admitted: asyncio.Future[None] = field(default_factory=asyncio.Future)
    result: asyncio.Future[ToolResult] = field(default_factory=asyncio.Future)


class OwnTools:
    def __init__(self, toolbox: Toolbox, names: Sequence[str]) -> None:
        self._toolbox = toolbox
        self.names = names
        self._calls: dict[str, _Call] = {}
        for name in names:
            if name in toolbox.tools or name in WEB_TOOLS:
                writes = name in toolbox.tools and toolbox.tools[name].writes
                toolbox.tools[name] = Tool(name, "", _AnyArguments, self._stand_in, writes=writes)

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._calls

    async def admit(self, call_id: str, tool: str, arguments: dict[str, Any]) -> ToolResult | None:
        """The refusal, or None when the agent may go ahead."""
        if tool not in self.names:
            return ToolResult("That tool is not yours here. Use gitteam's tools.", is_error=True)
        if call_id not in self._calls:
            task = asyncio.create_task(self._toolbox.call(call_id, tool, arguments))
            self._calls[call_id] = _Call(task)
        call = self._calls[call_id]
        either: list[asyncio.Future[Any]] = [call.admitted, call.through_toolbox]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return None if call.admitted.done() else self._calls.pop(call_id).through_toolbox.result()

    async def finish(self, call_id: str, result: ToolResult) -> ToolResult:
        """The result as the toolbox leaves it: a hook may have objected."""
        call = self._calls.pop(call_id)
        call.result.set_result(result)
        return await call.through_toolbox

    async def abandon(self) -> None:
        """For calls that the agent never reported on."""
        tasks = [call.through_toolbox for call in self._calls.values()]
        self._calls.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _stand_in(self, _: _AnyArguments) -> ToolResult:
        call = self._calls[current_call.get()]
        call.admitted.set_result(None)
        return await call.result
