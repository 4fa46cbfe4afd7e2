"""Reads what a hook answers, from its exit code and the JSON that it prints."""

import json
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

from gitteam.guards.hooks.config import TOOL_EVENTS, Hook
from gitteam.text import clipped, one_line
from gitteam.workspace.base import CommandResult

_BLOCKING_EXIT_CODE = 2
_LAUNCH_EXIT_CODES = (126, 127)
_LONGEST_CONTEXT = 10_000
# A guard that lacks `jq` usually goes on to exit with 0, so the exit code is not enough.
_NO_PROGRAM = re.compile(r"command not found|: \d+: .{0,300}: not found|bad interpreter")
_NO_MODULE = re.compile(
    r"can't open file|Cannot find (module|package)|No module named|Failed to spawn"
    r"|^\S*env: .*No such file"
)


@dataclass
class Answer:
    refusal: str | None = None
    stop: str | None = None
    """Why the agent must stop altogether."""
    allows: bool = False
    new_input: dict[str, Any] | None = None
    new_output: str | None = None
    context: list[str] = field(default_factory=list)
    """Text for the model."""
    warnings: list[str] = field(default_factory=list)
    """Text for the person."""


def cannot_run(hook: Hook, cause: str) -> Answer:
    """A guard that cannot run blocks. Any other hook only warns."""
    problem = f"{hook.name} cannot run: {cause.rstrip('.')}."
    if not hook.is_guard:
        return Answer(warnings=[f"{problem} It restricts nothing, so the work goes on."])
    return Answer(
        refusal=f"{problem} Only the person can fix that.", warnings=[problem + way_on(hook)]
    )


def way_on(hook: Hook) -> str:
    if hook.source.scope == "managed":
        return " Make it work in the sandbox, or ask your administrator to change it."
    return (
        " Fix or remove the hook, or name a part of its command under `skip_guards` in the config."
    )


def read_answer(hook: Hook, result: CommandResult) -> Answer:
    if result.timed_out:
        return cannot_run(hook, f"it did not finish in {hook.timeout:g} s")
    if cause := _launch_failure(hook, result):
        return cannot_run(hook, cause)
    printed = _json_object(result.output)
    if printed is None and re.match(r"\s*\{.*[dD]ecision", result.output, re.DOTALL):
        return cannot_run(hook, "its answer is not valid JSON, or is too long")
    answer = _from_json(hook, printed or {})
    if result.exit_code == _BLOCKING_EXIT_CODE:
        said = result.stderr.strip() or result.output.strip()
        answer.refusal = answer.refusal or said or f"{hook.name} gave no reason."
    elif not result.ok and printed is None:
        failure = f"{hook.name} failed with exit code {result.exit_code}"
        details = one_line(result.stderr, 300)
        if hook.blocks_on_failure:
            answer.refusal = f"{failure}. {details}"
        else:
            answer.warnings.append(f"{failure}, which does not block. {details}")
    elif printed is None and hook.event == "UserPromptSubmit" and result.output.strip():
        answer.context.append(clipped(result.output.strip(), _LONGEST_CONTEXT))
    return Answer(context=answer.context, warnings=answer.warnings) if hook.is_async else answer


def _launch_failure(hook: Hook, result: CommandResult) -> str | None:
    """Return why the hook gave no real answer, if something that it needs is missing."""
    if result.killed:
        return "it was killed"
    if result.exit_code in _LAUNCH_EXIT_CODES:
        return one_line(result.stderr, 300) or f"it exited with code {result.exit_code}"
    if result.exit_code == _BLOCKING_EXIT_CODE and hook.is_guard:
        return None  # It blocks anyway, and the stderr may be a test's.
    scripts = [posixpath.basename(name) for name in hook.scripts.files]
    for line in result.stderr.splitlines():
        is_about_script = "No such file" in line and any(name in line for name in scripts)
        # Tests that pass may print anything, so only a hook on a call is doubted after exit 0.
        is_doubted = not result.ok or hook.event in TOOL_EVENTS
        if is_about_script or _NO_PROGRAM.search(line) or (is_doubted and _NO_MODULE.search(line)):
            return one_line(line, 300)
    return None


def _json_object(output: str) -> dict[str, Any] | None:
    try:
        printed = json.loads(output.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return printed if isinstance(printed, dict) else None


def _from_json(hook: Hook, printed: dict[str, Any]) -> Answer:
    answer, unexplained = Answer(), f"{hook.name} gave no reason."
    specific = printed.get("hookSpecificOutput")
    fields = {**printed, **specific} if isinstance(specific, dict) else printed
    if isinstance(fields.get("decision"), dict):  # This is PermissionRequest's form.
        fields = {**fields, **fields["decision"], "decision": fields["decision"].get("behavior")}
    reasons = map(fields.get, ("permissionDecisionReason", "reason", "message"))
    reason = str(next(filter(None, reasons), unexplained))
    decisions = (fields.get("decision"), fields.get("permissionDecision"))
    if "block" in decisions or "deny" in decisions:
        answer.refusal = reason
    elif "ask" in decisions or "defer" in decisions:
        answer.refusal = f"{reason} (A person would have to agree, and nobody is there to ask.)"
    answer.allows = "allow" in decisions
    if fields.get("continue") is False or fields.get("interrupt") is True:
        answer.stop = str(fields.get("stopReason") or reason)
    if isinstance(fields.get("updatedInput"), dict):
        answer.new_input = fields["updatedInput"]
    output = fields.get("updatedToolOutput", fields.get("updatedMCPToolOutput"))
    if output is not None:
        answer.new_output = output if isinstance(output, str) else json.dumps(output)
    if context := fields.get("additionalContext"):
        answer.context.append(clipped(str(context), _LONGEST_CONTEXT))
    if message := fields.get("systemMessage"):
        answer.warnings.append(f"{hook.name} says: {one_line(str(message), 300)}")
    return answer
