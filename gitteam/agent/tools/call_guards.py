"""Applies the permission rules and the hooks before and after each tool call."""

from dataclasses import dataclass, field, replace
from typing import Any

from gitteam.agent.base import ToolResult
from gitteam.agent.tools.agent_guards import AgentGuards
from gitteam.errors import GitteamError
from gitteam.guards.calls import Call, describe_call
from gitteam.guards.hooks.answers import Answer
from gitteam.guards.hooks.runner import HookStopped
from gitteam.roles.tool_names import SHELL_TOOLS

MOST_REFUSED_STOPS = 8
_NO_WAY_ROUND = "Do the work without it, or say that it cannot be done."


@dataclass
class CallGuards:
    agent: AgentGuards
    finished: list[dict[str, Any]] = field(default_factory=list)
    """The calls that have run since the last model request."""
    _context: dict[str, list[str]] = field(default_factory=dict)
    _refused_stops: int = 0

    async def before(
        self, call_id: str, tool: str, arguments: dict[str, Any], *, essential: bool
    ) -> dict[str, Any]:
        """Return the arguments to use, which a hook may change. Raise if the call may not run."""
        if self.agent.stop_reason:
            raise GitteamError("Not run: a hook has stopped your turn.")
        call = await self._describe(tool, arguments)
        self._check_denials(call, essential)
        answer = await self._run_hooks("PreToolUse", call_id, call)
        call = await self._as_answered(call, answer, essential)
        if not essential:
            call = await self._ask_permission(call_id, call, already_allowed=answer.allows)
        if tool == "Submit" and (objection := await self.before_stop(arguments.get("summary", ""))):
            raise GitteamError(f"Not submitted. {objection}")
        self._context[call_id] = answer.context
        return dict(call.arguments)

    async def after(
        self, call_id: str, tool: str, arguments: dict[str, Any], result: ToolResult
    ) -> ToolResult:
        """Return the result as the hooks leave it, with what they have to say added."""
        if tool == "Skill" and not result.is_error:
            self.agent.load_skill(arguments["skill"])
        self.finished.append({"tool_name": tool, "tool_input": arguments, "tool_use_id": call_id})
        event = "PostToolUseFailure" if result.is_error else "PostToolUse"
        answer = Answer()
        if self.agent.hooks_for(event, tool):
            response = {"success": True, "output": result.text, "stdout": result.text, "stderr": ""}
            details = {"error": result.text} if result.is_error else {"tool_response": response}
            call = await self._describe(tool, arguments)
            answer = await self._run_hooks(event, call_id, call, **details)
        text = result.text if answer.new_output is None else answer.new_output
        remarks = [
            f"A hook adds: {each}" for each in self._context.pop(call_id, []) + answer.context
        ]
        if answer.refusal:
            remarks.append(f"The call ran, but a hook objects: {answer.refusal}")
        return replace(result, text="\n\n".join([text, *remarks]))

    async def before_stop(self, last_message: str) -> str | None:
        """Run the Stop or SubagentStop hooks. Return why the agent must go on, if it must."""
        assignment = self.agent.assignment
        event = "SubagentStop" if assignment.callers else "Stop"
        hooks = self.agent.hooks_for(event, assignment.role.name)
        can_work = assignment.workspace and not (assignment.review or assignment.write_refusal())
        if event == "Stop" and not can_work:
            # The project's hooks ask for changes, which this agent could not make.
            hooks = [hook for hook in hooks if hook.source.name.startswith("role ")]
        is_repeat = self._refused_stops > 0
        answer = await self.agent.run(
            hooks, stop_hook_active=is_repeat, last_assistant_message=last_message
        )
        if not (reason := answer.refusal or ("" if is_repeat else "\n".join(answer.context))):
            return None
        self._refused_stops += 1
        if self._refused_stops >= MOST_REFUSED_STOPS:
            raise HookStopped(f"A {event} hook objected {MOST_REFUSED_STOPS} times: {reason}")
        return f"A {event} hook says: {reason}"

    async def _describe(self, tool: str, arguments: dict[str, Any]) -> Call:
        current = self.agent.current
        if not (current.policy.restrictions or current.policy.only_allowed or current.hooks.hooks):
            return Call(tool, arguments)
        files = self.agent.assignment.files
        return await describe_call(tool, arguments, files, current.policy.checkout)

    def _check_denials(self, call: Call, essential: bool) -> None:
        if rule := self.agent.current.policy.denial(call, essential=essential):
            problem = f"The rule `{rule.text}` in {rule.source.name} forbids this call."
            raise GitteamError(problem, _NO_WAY_ROUND)

    async def _ask_permission(self, call_id: str, call: Call, *, already_allowed: bool) -> Call:
        """Put a call that Claude Code would ask a person about to the PermissionRequest hooks."""
        policy = self.agent.current.policy
        rule = policy.restriction(call)
        if not rule and (already_allowed or not policy.would_ask(call)):
            return call
        if policy.only_allowed and not rule:
            problem = f"{policy.only_allowed} sets `dontAsk`, and no `allow` rule covers this call."
            raise GitteamError(problem, _NO_WAY_ROUND)
        answer = await self._run_hooks("PermissionRequest", call_id, call)
        call = await self._as_answered(call, answer, essential=False)
        if rule and not answer.allows:
            raise GitteamError(
                f"The rule `{rule.text}` under `permissions.ask` in {rule.source.name} needs a "
                "person to agree to this call, and nobody is there to ask.",
                _NO_WAY_ROUND,
            )
        return call

    async def _as_answered(self, call: Call, answer: Answer, essential: bool) -> Call:
        if answer.refusal:
            raise GitteamError(f"A hook blocked this call: {answer.refusal}")
        if answer.new_input is None:
            return call
        changed = await self._describe(call.tool, answer.new_input)
        self._check_denials(changed, essential)
        return changed

    async def _run_hooks(self, event: str, call_id: str, call: Call, **details: Any) -> Answer:
        hooks = self.agent.hooks_for(event, call.tool, call)
        if event == "PermissionRequest":
            # The others tell a person that a question is waiting, and none is.
            hooks = [hook for hook in hooks if hook.is_guard]
        # A script that guards commands looks for the name Bash.
        name = "Bash" if call.tool in SHELL_TOOLS else call.tool
        return await self.agent.run(
            hooks, tool_name=name, tool_input=call.arguments, tool_use_id=call_id, **details
        )
