"""Claude Code, headless, through the stream-json protocol that its own SDK uses."""

import json
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from gitteam.agent.base import ToolResult
from gitteam.agent.outside.driver import Launch, Overseer, SessionLost, Stop, last_words
from gitteam.agent.outside.programs import A_DAY_IN_MS
from gitteam.model.errors import ModelError
from gitteam.model.prices import Usage
from gitteam.workspace.base import Process

Json = dict[str, Any]

_OURS = "mcp__gitteam__"
_HOOKS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")
_HEADLESS = (
    *("--print", "--verbose", "--include-partial-messages"),
    *("--input-format", "stream-json", "--output-format", "stream-json"),
    # The tree's settings, hooks and servers may be an agent's or a stranger's.
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
    # Only what gitteam's PreToolUse answer allows will run.
    *("--permission-mode", "dontAsk"),
)
_HIDE_KEYS = "~/.claude/gitteam-env.sh"


class ClaudeCode:
    _process: Process

    def __init__(self, launch: Launch, overseer: Overseer) -> None:
        self._launch = launch
        self._overseer = overseer
        self._reply: Json = {}

    async def open(self, session: str | None) -> str:
        session_id = session or str(uuid.uuid4())
        self._process = await self._launch.spawn(
            *self._arguments(),
            *("--resume" if session else "--session-id", session_id),
            **await self._hiding_keys(),
        )
        hooks = [(h, [{"hookCallbackIds": [h], "timeout": A_DAY_IN_MS // 1000}]) for h in _HOOKS]
        start = {"hooks": dict(hooks), "appendSystemPrompt": self._launch.system}
        request = {"subtype": "initialize", **start}
        await self._send({"type": "control_request", "request_id": "start", "request": request})
        async for message in self._messages():
            if message["type"] == "control_response":
                return session_id
            if message["type"] == "result":
                break
        complaint = f"Claude Code did not start. {await last_words(self._process)}"
        raise SessionLost(complaint) if session else ModelError(complaint)

    async def prompt(self, text: str) -> Stop:
        # As text that a program composed, `/command` and `@file` in it are not acted on.
        said = {"role": "user", "content": text}
        await self._send({"type": "user", "message": said, "client_composed": True})
        async for message in self._messages():
            match message:
                case {"type": "control_request"}:
                    await self._answer(message)
                case {"type": "stream_event", "event": event}:
                    self._count_usage(event)
                case {"type": "assistant", "message": {"content": blocks}}:
                    for block in blocks:
                        self._overseer.said(block.get("text", ""))
                case {"type": "result"}:
                    return self._stop(message)
        raise ModelError(f"Claude Code exited in mid-turn. {await last_words(self._process)}")

    async def before_last_result(self) -> None:
        """Nothing to do: it asks before each model call."""

    async def close(self) -> None:
        await last_words(self._process)

    def _arguments(self) -> list[str]:
        launch = self._launch
        server = {"command": launch.relay[0], "args": launch.relay[1:], "alwaysLoad": True}
        return [
            *_HEADLESS,
            *("--mcp-config", json.dumps({"mcpServers": {"gitteam": server}})),
            *("--tools", ",".join(launch.own_tools)),
            *("--model", launch.model),
            *(("--effort", launch.effort) if launch.effort else ()),
        ]

    async def _hiding_keys(self) -> dict[str, str]:
        """Claude Code reads this file into the shell of each command that the model runs."""
        if "Bash" not in self._launch.own_tools:
            return {}
        unset = f"unset {' '.join(self._launch.program.keys)}"
        write = f"mkdir -p ~/.claude && echo {unset} > {_HIDE_KEYS} && echo {_HIDE_KEYS}"
        written = await self._launch.workspace.run(write, timeout=60)
        return {"CLAUDE_ENV_FILE": written.output.strip()}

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
            answer = {
                "subtype": "success",
                "response": await self._hook(message["request"]["input"]),
            }
        else:
            answer = {"subtype": "error", "error": "gitteam does not serve this request."}
        response = {**answer, "request_id": message["request_id"]}
        await self._send({"type": "control_response", "response": response})

    async def _hook(self, given: Json) -> Json:
        event = given["hook_event_name"]
        if event == "PostToolBatch":
            stop = await self._overseer.should_stop()
            return {"continue": False, "stopReason": "gitteam ended this step."} if stop else {}
        call = (given["tool_use_id"], given["tool_name"], given["tool_input"])
        is_its_own = not given["tool_name"].startswith(_OURS)
        if event == "PreToolUse":
            refusal = await self._overseer.permit(*call) if is_its_own else None
            decision = {
                "permissionDecision": "deny" if refusal else "allow",
                "permissionDecisionReason": refusal or "",
            }
            return {"hookSpecificOutput": {"hookEventName": event, **decision}}
        if is_its_own:
            await self._overseer.finished(*call, _result(given))
        return {}

    def _count_usage(self, event: Json) -> None:
        if event["type"] == "message_start":
            self._reply = event["message"]
        elif event["type"] == "message_delta":
            counts = {k: v for part in (self._reply, event) for k, v in part["usage"].items() if v}
            usage = Usage(
                input_tokens=counts.get("input_tokens", 0),
                output_tokens=counts.get("output_tokens", 0),
                cache_read_tokens=counts.get("cache_read_input_tokens", 0),
                cache_write_tokens=counts.get("cache_creation_input_tokens", 0),
            )
            self._overseer.used(self._reply["model"], usage)

    def _stop(self, result: Json) -> Stop:
        self._overseer.cost_so_far(result.get("total_cost_usd", 0))
        if result.get("terminal_reason") == "hook_stopped":
            return "interrupted"
        if result.get("stop_reason") == "refusal":
            return "refusal"
        if result.get("is_error"):
            cause = result.get("result") or " ".join(result.get("errors", []))
            raise ModelError(f"Claude Code failed: {cause}")
        return "end_turn"


def _result(given: Json) -> ToolResult:
    match given:
        case {"error": error}:
            return ToolResult(str(error), is_error=True)
        case {"tool_response": {"stdout": stdout, "stderr": stderr}}:
            return ToolResult(f"{stdout}\n{stderr}".strip())
        case {"tool_response": {"file": {"content": content}}}:
            return ToolResult(content)
        case {"tool_name": "Write" | "Edit"}:
            return ToolResult("Done.")
    return ToolResult(json.dumps(given.get("tool_response"), ensure_ascii=False))
