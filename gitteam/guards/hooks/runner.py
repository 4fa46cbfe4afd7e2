"""Runs the hooks of an event, always inside a workspace's sandbox, and joins their answers."""

import json
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gitteam.errors import Refused
from gitteam.guards.calls import Call
from gitteam.guards.hooks.answers import Answer, cannot_run, read_answer
from gitteam.guards.hooks.config import Hook
from gitteam.guards.hooks.copies import run_hook
from gitteam.workspace.base import Workspace


class HookStopped(Refused):
    """A hook has told the agent to stop altogether."""


@dataclass(frozen=True)
class Hooks:
    hooks: tuple[Hook, ...] = ()
    checkout: Path = Path("/")
    env: Mapping[str, str] = field(default_factory=dict)
    warn: Callable[[str], None] = lambda _: None

    def with_hooks(self, hooks: list[Hook]) -> "Hooks":
        return replace(self, hooks=(*self.hooks, *hooks))

    def matching(self, event: str, name: str = "", call: Call | None = None) -> list[Hook]:
        """List the hooks of `event` for the tool or subagent `name`. A repeated one runs once."""
        found: dict[tuple[object, ...], Hook] = {}
        for hook in self.hooks:
            if hook.event == event and hook.matches(name) and (not call or hook.applies_to(call)):
                # In another folder or plugin, the same command runs another script.
                script = (hook.command, hook.source.folder, hook.source.plugin)
                found.setdefault((script, hook.is_async, hook.blocks_on_failure), hook)
        return list(found.values())

    async def run(self, hooks: list[Hook], workspace: Workspace, payload: dict[str, Any]) -> Answer:
        """Run `hooks` in order until one blocks. Raise HookStopped if one stops the agent."""
        joined = Answer()
        for hook in hooks:
            answer = await self._ask(hook, workspace, payload)
            for warning in answer.warnings:
                self.warn(warning)
            if answer.stop and hook.event != "TaskCreated":
                raise HookStopped(f"{hook.name} stopped the agent: {answer.stop}")
            joined.context += answer.context
            joined.allows |= answer.allows
            if answer.new_output is not None:
                joined.new_output = answer.new_output
            if answer.new_input is not None:
                joined.new_input = answer.new_input
            joined.refusal = joined.refusal or answer.refusal or answer.stop
            # After a call, every hook still runs: a later one may hide a part of the result.
            if joined.refusal and not hook.event.startswith("PostToolUse"):
                break
        return joined

    async def _ask(self, hook: Hook, workspace: Workspace, payload: dict[str, Any]) -> Answer:
        if hook.problem:
            return cannot_run(hook, hook.problem)
        common = {"session_id": "", "transcript_path": "", "permission_mode": "default"}
        fields = {**common, **payload, "cwd": workspace.root, "hook_event_name": hook.event}
        stdin = json.dumps(_with_absolute_path(fields, workspace.root)).encode()
        return read_answer(hook, await run_hook(hook, workspace, self.checkout, stdin, self.env))


def _with_absolute_path(payload: dict[str, Any], root: str) -> dict[str, Any]:
    """Make the tool's `file_path` absolute, as hooks written for Claude Code expect."""
    arguments = payload.get("tool_input", {})
    if not isinstance(path := arguments.get("file_path"), str):
        return payload
    absolute = posixpath.normpath(posixpath.join(root, path))
    return {**payload, "tool_input": {**arguments, "file_path": absolute}}
