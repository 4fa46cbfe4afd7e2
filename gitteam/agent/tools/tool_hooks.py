"""PreToolUse and PostToolUse."""

from dataclasses import dataclass, replace
from typing import Any

from gitteam.agent.base import Assignment, ToolResult
from gitteam.agent.tools.sandboxes import Sandboxes
from gitteam.errors import GitteamError
from gitteam.hooks.runner import Hooks


@dataclass(frozen=True)
class ToolHooks:
    job: Assignment
    hooks: Hooks
    sandboxes: Sandboxes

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
        if not any(hook.event == event and hook.matches(tool) for hook in self.hooks.hooks):
            return None
        payload = {"session_id": self.job.conversation, "tool_name": tool, "tool_use_id": call_id}
        return await self.hooks.fire(
            event, await self.sandboxes.of(self.job), payload | details, tool
        )
