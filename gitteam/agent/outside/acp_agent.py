"""Any agent that speaks the Agent Client Protocol."""

import asyncio
import difflib
import re
import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from gitteam.agent.base import ToolResult
from gitteam.agent.outside.driver import Launch, Overseer, SessionLost, Stop, last_words
from gitteam.model.errors import ModelError
from gitteam.model.prices import ALIASES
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
_OUR_TITLE = re.compile(r"(mcp\.gitteam\.|gitteam: )[\w-]+")
_SIGN_IN_NEEDED = -32000
_CANCELS = 4
_SECONDS_TO_STOP = 3


class AcpAgent:
    _process: Process

    def __init__(self, launch: Launch, overseer: Overseer) -> None:
        self._launch = launch
        self._overseer = overseer
        self._session = ""
        self._preface = ""
        self._calls: dict[str, Call] = {}
        self._idle = asyncio.Event()
        self._idle.set()
        self._cancelled = False

    async def open(self, session: str | None) -> str:
        cwd = await self._folder()
        self._process = process = await self._launch.spawn(cwd=cwd)
        self._agent = acp.connect_to_agent(cast(acp.Client, self), process.stdin, process.stdout)
        self._launch.cleanup.push_async_callback(self._agent.close)
        await self._asked(self._agent.initialize(acp.PROTOCOL_VERSION))
        command, *arguments = self._launch.relay
        server = schema.McpServerStdio(name="gitteam", command=command, args=arguments, env=[])
        place: dict[str, Any] = {"cwd": cwd, "mcp_servers": [server]}
        if session:
            load = partial(self._agent.load_session, session_id=session, **place)
            try:
                loaded = await self._asked(self._signed_in(load))
            except ModelError as error:
                await process.kill()
                raise SessionLost(str(error)) from None
            self._session, options = session, loaded and loaded.config_options
        else:
            begun = await self._asked(self._signed_in(partial(self._agent.new_session, **place)))
            self._session, options = begun.session_id, begun.config_options
            self._preface = f"{self._launch.system}\n\n---\n\n"
        await self._choose_model(options or [])
        return self._session

    async def prompt(self, text: str) -> Stop:
        # The lead-in keeps text that starts with `/` from being taken for a command.
        block = schema.TextContentBlock(text=f"{self._preface}From gitteam:\n\n{text}")
        self._preface, self._cancelled = "", False
        self._calls.clear()
        self._idle.clear()
        try:
            stop = (await self._asked(self._agent.prompt(self._session, [block]))).stop_reason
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

    async def before_last_result(self) -> None:
        """OpenCode now and then misses a cancel. An agent that heeds none is ended."""
        for _ in range(_CANCELS):
            await self._cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), _SECONDS_TO_STOP)
                return
        await self._process.kill()

    async def close(self) -> None:
        await last_words(self._process)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """Called by the agent. While it is idle, it is only replaying a session that it loads."""
        if self._idle.is_set():
            return
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._overseer.said(text)
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                self._overseer.cost_so_far(amount)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                call = self._updated(update)
                if update.status in ("completed", "failed"):
                    await self._finished(call)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Called by the agent. The protocol has no room for a reason, so that follows as text."""
        call = self._updated(tool_call)
        refusal = await self._overseer.permit(*self._as_ours(call)) if _is_judged(call) else None
        if refusal:
            call["refused"] = True
            self._overseer.remark(f"Your call `{call.get('title', '')}` was refused. {refusal}")
        for option in options:
            if option.kind == ("reject_once" if refusal else "allow_once"):
                chosen = schema.AllowedOutcome(option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())

    def _updated(self, update: Any) -> Call:
        call = self._calls.setdefault(update.tool_call_id, {})
        call.update({name: value for name, value in vars(update).items() if value})
        return call

    async def _finished(self, call: Call) -> None:
        if _is_judged(call) and "refused" not in call:
            contents = (getattr(part, "content", None) for part in call.get("content", []))
            text = "\n".join(getattr(content, "text", "") for content in contents).strip()
            result = ToolResult(text, is_error=call["status"] == "failed")
            await self._overseer.finished(*self._as_ours(call), result)
        self._calls.pop(call["tool_call_id"], None)
        if not self._calls and await self._overseer.should_stop():
            await self._cancel()

    def _as_ours(self, call: Call) -> tuple[str, str, dict[str, Any]]:
        """Its id, and the tool and arguments that gitteam would have for it."""
        given = call["raw_input"] if isinstance(call.get("raw_input"), dict) else {}
        tool = _TOOL_OF_KIND[call["kind"]]
        if tool == "Bash":
            command = given.get("command") or call.get("title", "")
            given = {"command": command if isinstance(command, str) else shlex.join(command)}
        elif tool in ("Read", "Edit"):
            places = [*call.get("locations", []), *call.get("content", [])]
            paths = [place.path for place in places if hasattr(place, "path")]
            given = {**given, "file_path": next(iter(paths), given.get("filePath", "."))}
        if tool == "Edit" and tool not in self._launch.own_tools:
            tool = "Write"
        return call["tool_call_id"], tool, given

    async def _cancel(self) -> None:
        if not self._idle.is_set():
            self._cancelled = True
            await self._agent.cancel(self._session)

    async def _folder(self) -> str:
        """Agents obey the config in their folder, so a reviewer must not sit in the change."""
        workspace = self._launch.workspace
        if self._launch.own_tools:
            return workspace.root
        return (await workspace.run("mkdir -p ~/desk && echo ~/desk", timeout=60)).output.strip()

    async def _signed_in(self, request: Callable[[], Awaitable[_T]]) -> _T:
        program = self._launch.program
        method = next(filter(None, map(program.auth_methods.get, program.sign_in())), None)
        try:
            return await request()
        except acp.RequestError as error:
            if error.code != _SIGN_IN_NEEDED or not method:
                raise
        await self._agent.authenticate(method)
        return await request()

    async def _choose_model(self, options: list[Any]) -> None:
        """An alias such as `sonnet` is only gitteam's default, so it need not be on offer."""
        program, wanted = self._launch.program, self._launch.model
        option = next((option for option in options if option.category == "model"), None)
        groups = getattr(option, "options", [])
        offered = [each.value for group in groups for each in getattr(group, "options", [group])]
        names = (wanted, f"anthropic/{ALIASES.get(wanted, wanted)}")
        if option and (chosen := next((name for name in names if name in offered), None)):
            await self._asked(self._agent.set_config_option(option.id, self._session, chosen))
        elif program.needs_model or (offered and wanted not in ALIASES):
            nearest = difflib.get_close_matches(names[-1], offered, n=8, cutoff=0)
            raise ModelError(
                f"{program.name} does not offer the model `{wanted}`. Set `model` and "
                f"`review_model` to one that it does, such as: {', '.join(nearest)}."
            )

    async def _asked(self, request: Awaitable[_T]) -> _T:
        program = self._launch.program
        try:
            return await request
        except acp.RequestError as error:
            fix = error.code == _SIGN_IN_NEEDED and program.how_to_sign_in
            advice = f" Sign in with `{fix}`." if fix else ""
            raise ModelError(f"{program.name} failed: {error} {error.data or ''}{advice}") from None
        except (ConnectionError, ValidationError) as error:
            said = await last_words(self._process)
            raise ModelError(f"{program.name} stopped answering. {said or error}") from None


def _is_judged(call: Call) -> bool:
    """Calls to gitteam are judged when they arrive. They have no kind, but Codex's `execute`."""
    return call.get("kind") in _TOOL_OF_KIND and not _OUR_TITLE.fullmatch(call.get("title", ""))
