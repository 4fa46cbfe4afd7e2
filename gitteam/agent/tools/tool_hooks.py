"""Runs the PreToolUse and PostToolUse hooks around a tool call."""

from dataclasses import replace
from typing import Any

from gitteam.agent.base import Assignment, ToolResult
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.errors import GitteamError
from gitteam.hooks.runner import Hooks


class ToolHooks:
    def __init__(self, assignment: Assignment, hooks: Hooks, sandboxes: Sandboxes) -> None:
        for role in (*assignment.callers, assignment.role):
            hooks = hooks.for_role(role)
        self._hooks = hooks
        self._assignment = assignment
        self._sandboxes = sandboxes

    async def before(self, call_id: str, tool: str, arguments: dict[str, Any]) -> None:
        if reason := await self._fire("PreToolUse", call_id, tool, tool_input=arguments):
            raise GitteamError(f"A hook blocked this call: {reason}")

    async def after(
        self, call_id: str, tool: str, arguments: dict[str, Any], result: ToolResult
    ) -> ToolResult:
        if result.is_error:
            return result
        response = {"success": True, "output": result.text}
        reason = await self._fire(
            "PostToolUse", call_id, tool, tool_input=arguments, tool_response=response
        )
        if not reason:
            return result
        return replace(result, text=f"{result.text}\n\nThe call ran, but a hook objects: {reason}")

    async def _fire(self, event: str, call_id: str, tool: str, **details: Any) -> str | None:
        if not any(hook.event == event and hook.matches(tool) for hook in self._hooks.hooks):
            return None
        session = self._assignment.conversation
        payload = {"session_id": session, "tool_name": tool, "tool_use_id": call_id, **details}
        workspace = await self._sandboxes.workspace_for(self._assignment)
        return await self._hooks.fire(event, workspace, payload, tool)
