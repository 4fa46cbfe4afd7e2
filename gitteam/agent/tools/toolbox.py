"""Holds the tools of one assignment, and checks and reports every call of them."""

import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ValidationError

from gitteam.agent.base import Assignment, Tool, ToolResult
from gitteam.agent.tools.call_guards import CallGuards
from gitteam.agent.tools.masks import with_mask_handling
from gitteam.agent.tools.permissions import Permissions, relative_path
from gitteam.agent.tools.schema import definition
from gitteam.errors import GitteamError, machine_fault_behind
from gitteam.events import EventLog, ToolFinished, ToolStarted
from gitteam.guards.hooks.runner import HookStopped
from gitteam.model.messages import INVALID_INPUT, ContentBlock
from gitteam.roles.tool_names import BACKGROUND_TOOLS
from gitteam.secrets import Secrets
from gitteam.text import clipped, one_line
from gitteam.workspace.base import WorkspaceLost

LONGEST_RESULT = 100_000
_DETAIL_ARGUMENTS = ("command", "file_path", "pattern", "to", "title", "verdict", "description")

current_call: ContextVar[str] = ContextVar("current_call")
"""The id of the call that a tool is answering."""


class Toolbox:
    def __init__(
        self,
        assignment: Assignment,
        tools: Sequence[Tool[Any]],
        guards: CallGuards,
        events: EventLog,
        secrets: Secrets,
    ) -> None:
        self.guards = guards
        self._permissions = Permissions.of(assignment)
        granted = (t for t in tools if t.essential or self._grants(t.name))
        self._tools = {tool.name: with_mask_handling(tool, secrets) for tool in granted}
        self._assignment = assignment
        self._events = events
        self._secrets = secrets

    def get(self, name: str) -> Tool[Any] | None:
        return self._tools.get(name)

    def put(self, tool: Tool[Any]) -> None:
        """Add the tool, or replace the one with its name."""
        self._tools[tool.name] = tool

    def definitions(self) -> list[dict[str, Any]]:
        # Otherwise the API holds back an argument until it is whole, which looks like silence.
        eager = {"eager_input_streaming": True}
        return [definition(tool) | eager for tool in self._tools.values()]

    def is_repeatable(self, call: ContentBlock) -> bool:
        return call["name"] in self._tools and self._tools[call["name"]].repeatable

    def batches(self, calls: Sequence[ContentBlock]) -> Iterator[list[ContentBlock]]:
        """Group adjacent calls that may run at the same time. Any other call is a batch alone."""
        concurrent = {name for name, tool in self._tools.items() if tool.concurrent}
        for together, group in groupby(calls, lambda call: call["name"] in concurrent):
            if together:
                yield list(group)
            else:
                yield from ([call] for call in group)

    async def call(self, call_id: str, name: str, arguments: Any) -> ToolResult:
        """Run a tool. A failure becomes an error result, unless the model can do nothing about it.

        A lost workspace raises WorkspaceLost, and a fault of the machine raises OSError.
        """
        labels = {"call_id": call_id, "tool": name, **self._assignment.labels}
        self._events.emit(ToolStarted(detail=self._detail(arguments), **labels))
        current_call.set(call_id)
        started, ok = time.monotonic(), False
        try:
            result = await self._run(call_id, name, arguments)
            ok = not result.is_error
        except WorkspaceLost:
            raise
        except HookStopped as stop:
            self.guards.agent.stop_reason = str(stop)
            result = ToolResult(str(stop), is_error=True)
        except Exception as error:
            result = _error_result(name, error)
        finally:
            self._events.emit(ToolFinished(ok=ok, seconds=time.monotonic() - started, **labels))
        return replace(
            result, text=clipped(self._secrets.redact_known(result.text), LONGEST_RESULT)
        )

    async def _run(self, call_id: str, name: str, arguments: Any) -> ToolResult:
        if not (tool := self._tools.get(name)):
            raise GitteamError(f"You have no tool `{name}`.", f"Yours: {', '.join(self._tools)}.")
        if isinstance(arguments, dict) and INVALID_INPUT in arguments:
            problem = f"The arguments were not a valid JSON object, so {name} did not run."
            raise GitteamError(problem, "Make the call again.")
        parsed = self._checked(tool, arguments)
        allowed = await self.guards.before(call_id, name, arguments, essential=tool.essential)
        if allowed != arguments:
            arguments, parsed = allowed, self._checked(tool, allowed)
        try:
            result = await tool.run(parsed)
        except (WorkspaceLost, HookStopped):
            raise
        except GitteamError as error:
            result = _error_result(name, error)
        if name in ("Write", "Edit") and self._assignment.on_write and not result.is_error:
            root = self._assignment.files.root
            self._assignment.on_write(relative_path(arguments["file_path"], root))
        return await self.guards.after(call_id, name, arguments, result)

    def _grants(self, tool: str) -> bool:
        if tool in BACKGROUND_TOOLS and not self._grants("Agent"):
            return False
        return self._permissions.grants(tool) and not self.guards.agent.current.policy.removes(tool)

    def _checked(self, tool: Tool[Any], arguments: Any) -> BaseModel:
        """Parse the arguments, and check them against the assignment and the roles."""
        try:
            parsed: BaseModel = tool.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise GitteamError(f"Bad arguments for {tool.name}.", "\n".join(problems)) from None
        if tool.writes and (reason := self._assignment.write_refusal()):
            raise GitteamError(reason)
        if not tool.essential:
            self._permissions.check(tool.name, arguments, self._assignment.files.root)
        return parsed

    def _detail(self, arguments: Any) -> str:
        if not isinstance(arguments, dict):
            return ""
        values = (*map(arguments.get, _DETAIL_ARGUMENTS), *arguments.values())
        text = next((value for value in values if isinstance(value, str)), "")
        return one_line(self._secrets.redact(text[:2000]), 200)


def _error_result(tool: str, error: Exception) -> ToolResult:
    # The file tools report a workspace's permissions themselves, so this is gitteam's own file.
    if fault := error if isinstance(error, PermissionError) else machine_fault_behind(error):
        raise fault if isinstance(fault, OSError) else OSError(str(fault))
    if isinstance(error, GitteamError):
        return ToolResult(str(error), is_error=True)
    return ToolResult(f"{tool} failed: {type(error).__name__}: {error}", is_error=True)
