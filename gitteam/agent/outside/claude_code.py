"""Drives Claude Code, headless, through the stream-json protocol that its own SDK uses."""

import json
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from gitteam.agent.base import ToolResult
from gitteam.agent.outside.driver import Launch, SessionLost, Stop, exit_output
from gitteam.agent.outside.programs import A_DAY_IN_MS
from gitteam.agent.outside.turn import OutsideTurn
from gitteam.model.errors import ModelError, RateLimited
from gitteam.model.messages import ContentBlock, text_block
from gitteam.model.providers.anthropic.usage import token_counts, usage_from
from gitteam.workspace.base import Process

Json = dict[str, Any]

_GITTEAM_TOOL = "mcp__gitteam__"
_HOOKS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")
_HEADLESS = (
    *("--print", "--verbose", "--include-partial-messages"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
    # Only gitteam configures it.
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
    # Only what gitteam's PreToolUse answer allows will run.
    *("--permission-mode", "dontAsk"),
)


class ClaudeCode:
    _process: Process

    def __init__(self, launch: Launch, turn: OutsideTurn) -> None:
        self._launch = launch
        self._turn = turn
        self._message: Json = {}
        self._limit: Json = {}

    async def open(self, session: str | None) -> str:
        session_id = session or str(uuid.uuid4())
        option = "--resume" if session else "--session-id"
        self._process = await self._launch.spawn(*self._arguments(), option, session_id)
        timeout, system = A_DAY_IN_MS // 1000, self._launch.system
        hooks = {hook: [{"hookCallbackIds": [hook], "timeout": timeout}] for hook in _HOOKS}
        request = {"subtype": "initialize", "hooks": hooks, "appendSystemPrompt": system}
        await self._send({"type": "control_request", "request_id": "start", "request": request})
        async for message in self._messages():
            if message["type"] == "control_response":
                return session_id
            if message["type"] == "result":
                break
        problem = f"Claude Code did not start. {await exit_output(self._process)}"
        raise SessionLost(problem) if session else ModelError(problem)

    async def prompt(self, text: str, media: Sequence[ContentBlock]) -> Stop:
        # `client_composed` keeps Claude Code from acting on `/command` and `@file` in the text.
        prompt = {"role": "user", "content": [text_block(text), *media] if media else text}
        self._limit = {}
        await self._send({"type": "user", "message": prompt, "client_composed": True})
        async for message in self._messages():
            match message:
                case {"type": "control_request"}:
                    await self._answer(message)
                case {"type": "stream_event", "event": event}:
                    self._count_usage(event)
                case {"type": "assistant", "message": {"content": blocks}}:
                    for block in blocks:
                        self._turn.add_text(block.get("text", ""))
                case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                    self._limit = limit
                case {"type": "result"}:
                    return self._stop(message)
        raise ModelError(f"Claude Code exited in mid-turn. {await exit_output(self._process)}")

    async def before_last_result(self) -> None:
        """Do nothing, because Claude Code asks before each model call."""

    async def close(self) -> None:
        await exit_output(self._process)

    def _arguments(self) -> list[str]:
        launch = self._launch
        command, *arguments = launch.mcp_command
        server = {"command": command, "args": arguments, "alwaysLoad": True}
        return [
            *_HEADLESS,
            *("--mcp-config", json.dumps({"mcpServers": {"gitteam": server}})),
            *("--tools", ",".join(launch.own_tools)),
            *("--model", launch.model),
            *(("--effort", launch.effort) if launch.effort else ()),
        ]

    async def _send(self, message: Json) -> None:
        # If it has exited, reading from it says why.
        with suppress(ConnectionError):
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            await self._process.stdin.drain()

    async def _messages(self) -> AsyncIterator[Json]:
        async for line in self._process.stdout:
            try:
                message = json.loads(line)
            except ValueError:
                continue
            if isinstance(message, dict) and "type" in message:
                yield message

    async def _answer(self, message: Json) -> None:
        if message["request"]["subtype"] == "hook_callback":
            output = await self._hook(message["request"]["input"])
            answer = {"subtype": "success", "response": output}
        else:
            answer = {"subtype": "error", "error": "gitteam does not serve this request."}
        response = {**answer, "request_id": message["request_id"]}
        await self._send({"type": "control_response", "response": response})

    async def _hook(self, payload: Json) -> Json:
        event = payload["hook_event_name"]
        if event == "PostToolBatch":
            stop = await self._turn.should_stop()
            return {"continue": False, "stopReason": "gitteam ended this step."} if stop else {}
        call = (payload["tool_use_id"], payload["tool_name"], payload["tool_input"])
        is_own_tool = not payload["tool_name"].startswith(_GITTEAM_TOOL)
        if event == "PreToolUse":
            refusal = await self._turn.before_own_call(*call) if is_own_tool else None
            decision: Json = {
                "permissionDecision": "deny" if refusal else "allow",
                "permissionDecisionReason": refusal or "",
            }
            if is_own_tool and not refusal:
                decision["updatedInput"] = self._turn.own_tools.allowed_arguments(call[0])
            return {"hookSpecificOutput": {"hookEventName": event, **decision}}
        if is_own_tool:
            await self._turn.after_own_call(*call, _result(payload))
        return {}

    def _count_usage(self, event: Json) -> None:
        if event["type"] == "message_start":
            self._message = event["message"]
        elif event["type"] == "message_delta":
            usage = usage_from(token_counts(self._message) | token_counts(event))
            self._turn.charge_usage(self._message["model"], usage)

    def _stop(self, result: Json) -> Stop:
        self._turn.charge_up_to(result.get("total_cost_usd", 0))
        if result.get("terminal_reason") == "hook_stopped":
            return "interrupted"
        if result.get("stop_reason") == "refusal":
            return "refusal"
        if result.get("is_error"):
            cause = result.get("result") or " ".join(result.get("errors", []))
            match self._limit:
                case {"status": "rejected", "resetsAt": int(reset) | float(reset)}:
                    raise RateLimited(f"Claude Code says: {cause}.", reset - time.time())
            raise ModelError(f"Claude Code failed: {cause}")
        return "end_turn"


def _result(payload: Json) -> ToolResult:
    """Return the result of a web tool, the only kind of its own that it may use."""
    if "error" in payload:
        return ToolResult(str(payload["error"]), is_error=True)
    return ToolResult(json.dumps(payload.get("tool_response"), ensure_ascii=False))
