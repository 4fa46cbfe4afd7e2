"""The tools of one assignment, and the checks that every call passes."""

import errno
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import groupby
from typing import Any

from pydantic import ValidationError

from gitteam.agent.base import Assignment, Tool, ToolResult
from gitteam.agent.tools.permissions import Permissions, relative_path
from gitteam.agent.tools.schema import definition
from gitteam.agent.tools.tool_hooks import ToolHooks
from gitteam.agent.transcript import ContentBlock
from gitteam.errors import GitteamError
from gitteam.events import EventLog, ToolFinished, ToolStarted
from gitteam.secrets import Secrets
from gitteam.text import clipped, one_line
from gitteam.workspace.base import WorkspaceLost

LONGEST_RESULT = 100_000
_TELLING_ARGUMENTS = ("command", "file_path", "pattern", "to", "title", "verdict", "description")

current_call: ContextVar[str] = ContextVar("current_call")
"""The id of the call that a tool is answering."""


class Toolbox:
    def __init__(
        self,
        job: Assignment,
        tools: Sequence[Tool[Any]],
        hooks: ToolHooks,
        events: EventLog,
        secrets: Secrets,
    ) -> None:
        self.permissions = Permissions.of(job)
        self.tools = {t.name: t for t in tools if t.essential or self.permissions.grants(t.name)}
        self._job = job
        self._hooks = hooks
        self._events = events
        self._secrets = secrets

    def definitions(self) -> list[dict[str, Any]]:
        return [definition(tool) for tool in self.tools.values()]

    def is_repeatable(self, call: ContentBlock) -> bool:
        return call["name"] in self.tools and self.tools[call["name"]].repeatable

    def batches(self, calls: Sequence[ContentBlock]) -> Iterator[list[ContentBlock]]:
        """The calls in order, with neighbours that change nothing grouped to run together."""
        concurrent = {name for name, tool in self.tools.items() if tool.concurrent}
        for together, group in groupby(calls, lambda call: call["name"] in concurrent):
            batch = list(group)
            yield from [batch] if together else [[call] for call in batch]

    async def call(self, call_id: str, name: str, arguments: Any) -> ToolResult:
        """Raises only for what no model can mend: a lost workspace or a full disk."""
        labels = {"call_id": call_id, "tool": name, **self._job.labels}
        self._events.emit(ToolStarted(detail=self._detail(arguments), **labels))
        current_call.set(call_id)
        started, ok = time.monotonic(), False
        try:
            result = await self._result(call_id, name, arguments)
            ok = not result.is_error
        finally:
            self._events.emit(ToolFinished(ok=ok, seconds=time.monotonic() - started, **labels))
        return replace(result, text=clipped(self._secrets.hide_known(result.text), LONGEST_RESULT))

    async def _result(self, call_id: str, name: str, arguments: Any) -> ToolResult:
        try:
            return await self._run(call_id, name, arguments)
        except WorkspaceLost:
            raise
        except GitteamError as error:
            return ToolResult(str(error), is_error=True)
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            return ToolResult(f"{name} failed: {type(error).__name__}: {error}", is_error=True)

    async def _run(self, call_id: str, name: str, arguments: Any) -> ToolResult:
        if not (tool := self.tools.get(name)):
            raise GitteamError(f"You have no tool `{name}`.", f"Yours: {', '.join(self.tools)}.")
        try:
            parsed = tool.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise GitteamError(f"Bad arguments for {name}.", "\n".join(problems)) from None
        if tool.writes and (reason := self._job.write_refusal()):
            raise GitteamError(reason)
        if not tool.essential:
            self.permissions.check(name, arguments, self._job.files.root)
        await self._hooks.before(call_id, name, arguments)
        result = await tool.run(parsed)
        if name in ("Write", "Edit") and self._job.on_write:
            self._job.on_write(relative_path(arguments["file_path"], self._job.files.root))
        return await self._hooks.after(call_id, name, arguments, result)

    def _detail(self, arguments: Any) -> str:
        if not isinstance(arguments, dict):
            return ""
        values = (*map(arguments.get, _TELLING_ARGUMENTS), *arguments.values())
        text = next((value for value in values if isinstance(value, str)), "")
        return one_line(self._secrets.redact(text[:2000]), 200)
