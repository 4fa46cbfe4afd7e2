"""Loads the project's hooks and runs them, always inside a workspace's sandbox."""

import json
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gitteam.hooks.config import Hook, parse_hooks
from gitteam.roles.role import Role
from gitteam.text import one_line
from gitteam.workspace.base import CommandResult, Workspace

_HOOKS_FILE = ".gitteam/hooks.json"
_CLAUDE_SETTINGS = ".claude/settings.json"
_BLOCKING_EXIT_CODE = 2


@dataclass(frozen=True)
class Hooks:
    hooks: tuple[Hook, ...] = ()
    problems: list[str] = field(default_factory=list)
    on_failure: Callable[[str], None] = lambda _: None
    """This is called with a warning when a hook fails without blocking."""

    def for_role(self, role: Role) -> "Hooks":
        """Return a copy that also has the role's own hooks."""
        own, problems = parse_hooks(role.hooks, f"role {role.name}")
        return replace(self, hooks=(*self.hooks, *own), problems=self.problems + problems)

    def has(self, event: str) -> bool:
        return any(hook.event == event for hook in self.hooks)

    def describe(self) -> list[str]:
        return [str(hook) for hook in self.hooks]

    async def fire(
        self, event: str, workspace: Workspace, payload: dict[str, Any], match: str = ""
    ) -> str | None:
        """Run the hooks for `event` in order. If one blocks, stop and return its reason."""
        common = {"session_id": "", "transcript_path": "", "cwd": workspace.root}
        payload = _with_absolute_path(payload, workspace.root)
        stdin = json.dumps({**common, **payload, "hook_event_name": event})
        # A command that is configured twice runs once.
        by_command = {h.command: h for h in self.hooks if h.event == event and h.matches(match)}
        for hook in by_command.values():
            result = await workspace.run(
                hook.command,
                timeout=hook.timeout,
                stdin=stdin.encode(),
                env={"CLAUDE_PROJECT_DIR": workspace.root},
                separate_stderr=True,
            )
            if reason := _block_reason(hook, result):
                return reason
            if not result.ok:
                self.on_failure(
                    f"The {event} hook `{one_line(hook.command)}` failed with exit code "
                    f"{result.exit_code}, which does not block. {one_line(result.stderr, 300)}"
                )
        return None


def load_hooks(root: Path) -> Hooks:
    hooks: list[Hook] = []
    problems: list[str] = []
    for name in (_HOOKS_FILE, _CLAUDE_SETTINGS):
        if not (root / name).is_file():
            continue
        try:
            settings = json.loads((root / name).read_bytes().strip() or b"{}")
        except ValueError as error:
            problems.append(f"{name} is not valid JSON, so its hooks do not run: {error}.")
            continue
        # gitteam's own file may list the events at its top level.
        if isinstance(settings, dict) and (name == _CLAUDE_SETTINGS or "hooks" in settings):
            settings = settings.get("hooks", {})
        found, file_problems = parse_hooks(settings, name)
        hooks += found
        problems += file_problems
    return Hooks(tuple(hooks), problems)


def _with_absolute_path(payload: dict[str, Any], root: str) -> dict[str, Any]:
    """Make the tool's `file_path` absolute, as hooks written for Claude Code expect."""
    arguments = payload.get("tool_input", {})
    if not isinstance(path := arguments.get("file_path"), str):
        return payload
    absolute = posixpath.normpath(posixpath.join(root, path))
    return {**payload, "tool_input": {**arguments, "file_path": absolute}}


def _block_reason(hook: Hook, result: CommandResult) -> str | None:
    name = f"The hook `{one_line(hook.command)}`"
    if result.timed_out:
        return f"{name} did not finish in {hook.timeout:g} s."
    if result.exit_code == _BLOCKING_EXIT_CODE:
        return result.stderr.strip() or result.output.strip() or f"{name} gave no reason."
    if result.ok and (reason := _json_block_reason(result.output)) is not None:
        return reason or f"{name} gave no reason."
    return None


def _json_block_reason(output: str) -> str | None:
    """Return the reason if the hook printed a decision to block. Nobody can answer an `ask`."""
    try:
        answer = json.loads(output)
    except ValueError:
        return None
    match answer:
        case {"hookSpecificOutput": {"permissionDecision": "deny" | "ask", **details}}:
            return str(details.get("permissionDecisionReason", ""))
        case {"decision": "block"} | {"continue": False}:
            return str(answer.get("reason") or answer.get("stopReason") or "")
    return None
