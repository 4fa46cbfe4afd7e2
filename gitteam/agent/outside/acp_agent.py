"""Drives any agent that speaks the Agent Client Protocol."""

import asyncio
import difflib
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from gitteam.agent.base import ToolResult
from gitteam.agent.outside.driver import Launch, SessionLost, Stop, exit_output
from gitteam.agent.outside.turn import OutsideTurn
from gitteam.model.claude_models import ALIASES, plain_name
from gitteam.model.errors import ModelError
from gitteam.model.messages import ContentBlock
from gitteam.workspace.base import Process

_T = TypeVar("_T")
Call = dict[str, Any]

_TOOL_OF_KIND = {
    "read": "Read",
    "search": "Grep",
    "execute": "Bash",
    "fetch": "WebFetch",
    **dict.fromkeys(("edit", "delete", "move"), "Edit"),
}
_GITTEAM_TITLE = re.compile(r"(mcp\.gitteam\.|gitteam: )[\w-]+")
_CANNOT_SHOW = "An attached {} file cannot be shown to you. Ask the person if you need it."
_SIGN_IN_NEEDED = -32000
_CANCEL_ATTEMPTS = 4
_SECONDS_TO_STOP = 3


class AcpAgent:
    _process: Process

    def __init__(self, launch: Launch, turn: OutsideTurn) -> None:
        self._launch = launch
        self._turn = turn
        self._session = ""
        self._preface = ""
        self._takes_pictures = False
        self._calls: dict[str, Call] = {}
        self._idle = asyncio.Event()
        self._idle.set()
        self._cancelled = False

    async def open(self, session: str | None) -> str:
        self._process = process = await self._launch.spawn()
        self._agent = acp.connect_to_agent(cast(acp.Client, self), process.stdin, process.stdout)
        self._launch.cleanup.push_async_callback(self._agent.close)
        agent = await self._request(self._agent.initialize(acp.PROTOCOL_VERSION))
        takes = agent.agent_capabilities.prompt_capabilities if agent.agent_capabilities else None
        self._takes_pictures = bool(takes and takes.image)
        command, *arguments = self._launch.mcp_command
        server = schema.McpServerStdio(name="gitteam", command=command, args=arguments, env=[])
        common: dict[str, Any] = {"cwd": self._launch.place.cwd, "mcp_servers": [server]}
        if session:
            load = partial(self._agent.load_session, session_id=session, **common)
            try:
                loaded = await self._request(self._with_sign_in(load))
            except ModelError as error:
                await process.kill()
                raise SessionLost(str(error)) from None
            self._session = session
            options = loaded.config_options if loaded else None
        else:
            create = partial(self._agent.new_session, **common)
            created = await self._request(self._with_sign_in(create))
            self._session, options = created.session_id, created.config_options
            self._preface = f"{self._launch.system}\n\n---\n\n"
        await self._choose_model(options or [])
        return self._session

    async def prompt(self, text: str, media: Sequence[ContentBlock]) -> Stop:
        # The lead-in keeps text that starts with `/` from being taken for a command.
        lead_in = schema.TextContentBlock(text=f"{self._preface}From gitteam:\n\n{text}")
        blocks: list[Any] = [lead_in, *map(self._media_block, media)]
        self._preface, self._cancelled = "", False
        self._calls.clear()
        self._idle.clear()
        try:
            stop = (await self._request(self._agent.prompt(self._session, blocks))).stop_reason
        except ModelError:
            if not self._cancelled:
                raise
            stop = "cancelled"
        finally:
            self._idle.set()
        if self._cancelled:
            return "forgotten" if self._launch.program.forgets_when_stopped else "interrupted"
        if stop in ("cancelled", "max_tokens", "max_turn_requests"):
            return "interrupted"
        return "refusal" if stop == "refusal" else "end_turn"

    def _media_block(
        self, block: ContentBlock
    ) -> schema.ImageContentBlock | schema.TextContentBlock:
        source = block["source"]
        if block["type"] == "image" and self._takes_pictures:
            return schema.ImageContentBlock(data=source["data"], mime_type=source["media_type"])
        return schema.TextContentBlock(text=_CANNOT_SHOW.format(source["media_type"]))

    async def before_last_result(self) -> None:
        """Cancel the prompt, repeatedly as OpenCode can miss it. Kill an agent that goes on."""
        for _ in range(_CANCEL_ATTEMPTS):
            await self._cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), _SECONDS_TO_STOP)
                return
        await self._process.kill()

    async def close(self) -> None:
        await exit_output(self._process)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """Handle an update from the agent. One that is idle is only replaying a loaded session."""
        if self._idle.is_set():
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._turn.add_text(text)
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                self._turn.charge_up_to(amount)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                call = self._update_call(update)
                if update.status in ("completed", "failed"):
                    await self._finish_call(call)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Allow or refuse a call. The protocol has no field for a reason, so it follows as text."""
        call = self._update_call(tool_call)
        refusal = None
        if _is_own_tool(call):
            refusal = await self._turn.before_own_call(*self._as_gitteam_call(call))
        if refusal:
            call["refused"] = True
            self._turn.add_remark(f"Your call `{call.get('title', '')}` was refused. {refusal}")
        for option in options:
            if option.kind == ("reject_once" if refusal else "allow_once"):
                chosen = schema.AllowedOutcome(option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())

    def _update_call(self, update: Any) -> Call:
        call = self._calls.setdefault(update.tool_call_id, {})
        call.update({name: value for name, value in vars(update).items() if value})
        return call

    async def _finish_call(self, call: Call) -> None:
        if _is_own_tool(call) and "refused" not in call:
            contents = (getattr(part, "content", None) for part in call.get("content", []))
            text = "\n".join(getattr(content, "text", "") for content in contents).strip()
            result = ToolResult(text, is_error=call["status"] == "failed")
            await self._turn.after_own_call(*self._as_gitteam_call(call), result)
        self._calls.pop(call["tool_call_id"], None)
        if not self._calls and await self._turn.should_stop():
            await self._cancel()

    def _as_gitteam_call(self, call: Call) -> tuple[str, str, dict[str, Any]]:
        """Return the call's id, and the matching gitteam tool with its arguments."""
        arguments = call["raw_input"] if isinstance(call.get("raw_input"), dict) else {}
        tool = _TOOL_OF_KIND[call["kind"]]
        if tool == "Bash":
            command = arguments.get("command") or call.get("title", "")
            arguments = {"command": command if isinstance(command, str) else shlex.join(command)}
        elif tool in ("Read", "Edit"):
            locations = [*call.get("locations", []), *call.get("content", [])]
            paths = [location.path for location in locations if hasattr(location, "path")]
            path = paths[0] if paths else arguments.get("filePath", ".")
            arguments = {**arguments, "file_path": path}
        if tool == "Edit" and tool not in self._launch.own_tools:
            tool = "Write"
        return call["tool_call_id"], tool, arguments

    async def _cancel(self) -> None:
        if not self._idle.is_set():
            self._cancelled = True
            await self._agent.cancel(self._session)

    async def _with_sign_in(self, request: Callable[[], Awaitable[_T]]) -> _T:
        program = self._launch.program
        methods = [program.auth_methods[s] for s in program.sign_in() if s in program.auth_methods]
        try:
            return await request()
        except acp.RequestError as error:
            if error.code != _SIGN_IN_NEEDED or not methods:
                raise
        await self._agent.authenticate(methods[0])
        return await request()

    async def _choose_model(self, options: list[Any]) -> None:
        """Select the model. An alias such as `sonnet` may be missing: it is only a default."""
        program, wanted = self._launch.program, self._launch.model
        option = next((option for option in options if option.category == "model"), None)
        groups = getattr(option, "options", [])
        offered = [each.value for group in groups for each in getattr(group, "options", [group])]
        plain = plain_name(wanted)
        names = (wanted, plain, f"anthropic/{ALIASES.get(plain, plain)}")
        if option and (chosen := next((name for name in names if name in offered), None)):
            await self._request(self._agent.set_config_option(option.id, self._session, chosen))
        elif program.needs_model or (offered and plain not in ALIASES):
            nearest = difflib.get_close_matches(names[-1], offered, n=8, cutoff=0)
            raise ModelError(
                f"{program.name} does not offer the model `{wanted}`. Set `model` and "
                f"`review_model` to one that it does, such as: {', '.join(nearest)}."
            )

    async def _request(self, request: Awaitable[_T]) -> _T:
        program = self._launch.program
        try:
            return await request
        except acp.RequestError as error:
            advice = ""
            if error.code == _SIGN_IN_NEEDED and program.how_to_sign_in:
                advice = f" Sign in with `{program.how_to_sign_in}`."
            raise ModelError(f"{program.name} failed: {error} {error.data or ''}{advice}") from None
        except (ConnectionError, ValidationError) as error:
            output = await exit_output(self._process)
            raise ModelError(f"{program.name} stopped answering. {output or error}") from None


def _is_own_tool(call: Call) -> bool:
    # A call of gitteam's tools has no kind, except in Codex, where only its title gives it away.
    return call.get("kind") in _TOOL_OF_KIND and not _GITTEAM_TITLE.fullmatch(call.get("title", ""))
