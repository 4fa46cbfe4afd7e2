"""Running the project's hooks, always inside a workspace's sandbox."""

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

HOOK_FILES = (".gitteam/hooks.json", ".claude/settings.json")
_BLOCKS = 2


@dataclass(frozen=True)
class Hooks:
    hooks: tuple[Hook, ...] = ()
    problems: list[str] = field(default_factory=list)
    on_failure: Callable[[str], None] = lambda _: None
    """Told of a hook that failed without blocking."""

    def for_role(self, role: Role) -> "Hooks":
        """These hooks and the role's own."""
        own, problems = parse_hooks(role.hooks, f"role {role.name}")
        return replace(self, hooks=(*self.hooks, *own), problems=self.problems + problems)

    def has(self, event: str) -> bool:
        return any(hook.event == event for hook in self.hooks)

    def describe(self) -> list[str]:
        return [
            f"{hook.event}{f'({hook.matcher})' if hook.matcher else ''}: {hook.command}"
            f"  [{hook.source}]"
            for hook in self.hooks
        ]

    async def fire(
        self, event: str, workspace: Workspace, payload: dict[str, Any], match: str = ""
    ) -> str | None:
        """Run the hooks of `event` in order. The first that blocks gives its reason."""
        common = {"session_id": "", "transcript_path": "", "cwd": workspace.root}
        stdin = json.dumps(
            {**common, **_as_claude_code_gives(payload, workspace.root), "hook_event_name": event}
        )
        due = {h.command: h for h in self.hooks if h.event == event and h.matches(match)}
        for hook in due.values():
            result = await workspace.run(
                hook.command,
                timeout=hook.timeout,
                stdin=stdin.encode(),
                env={"CLAUDE_PROJECT_DIR": workspace.root},
                keep_apart=True,
            )
            if reason := _objection(hook, result):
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
    for name in HOOK_FILES:
        if not (root / name).is_file():
            continue
        try:
            settings = json.loads((root / name).read_bytes().strip() or b"{}")
        except ValueError as error:
            problems.append(f"{name} is not valid JSON, so its hooks do not run: {error}.")
            continue
        if isinstance(settings, dict) and (name != HOOK_FILES[0] or "hooks" in settings):
            settings = settings.get("hooks", {})
        found, refused = parse_hooks(settings, name)
        hooks += found
        problems += refused
    return Hooks(tuple(hooks), problems)


def _as_claude_code_gives(payload: dict[str, Any], root: str) -> dict[str, Any]:
    """Hooks written for Claude Code count on `file_path` being absolute."""
    arguments = payload.get("tool_input", {})
    if not isinstance(path := arguments.get("file_path"), str):
        return payload
    absolute = posixpath.normpath(posixpath.join(root, path))
    return {**payload, "tool_input": {**arguments, "file_path": absolute}}


def _objection(hook: Hook, result: CommandResult) -> str | None:
    name = f"The hook `{one_line(hook.command)}`"
    if result.timed_out:
        return f"{name} did not finish in {hook.timeout:g} s."
    if result.exit_code == _BLOCKS:
        return result.stderr.strip() or result.output.strip() or f"{name} gave no reason."
    if result.ok and (reason := _refusal_in_json(result.output)) is not None:
        return reason or f"{name} gave no reason."
    return None


def _refusal_in_json(output: str) -> str | None:
    """Claude Code's hooks may also refuse by printing a decision. There is nobody to `ask`."""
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
