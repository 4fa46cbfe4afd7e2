"""Connects to one MCP server and offers its tools. A local server runs in the sandbox."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from pydantic import RootModel

from gitteam.agent.base import Tool, ToolResult
from gitteam.agent.tools.mcp.settings import ServerSettings
from gitteam.agent.tools.schema import input_schema
from gitteam.errors import GitteamError
from gitteam.text import one_line
from gitteam.workspace.base import Process, Workspace

START_SECONDS = 60

AnyArguments = RootModel[dict[str, Any]]


@dataclass
class Connection:
    name: str
    settings: ServerSettings
    sandbox: Callable[[], Awaitable[Workspace]]
    call_seconds: float
    _process: Process | None = None

    def __post_init__(self) -> None:
        self._tools: asyncio.Future[list[Tool[Any]]] = asyncio.Future()
        # The SDK cancels the current task when a server fails, so it gets a task of its own.
        self._task = asyncio.create_task(self._serve())

    async def tools(self) -> list[Tool[Any]]:
        either: list[asyncio.Future[Any]] = [self._tools, self._task]
        await asyncio.wait(either, timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if self._tools.done():
            return self._tools.result()
        cause = _cause(self._task.exception()) if self._task.done() else "It did not answer."
        await self.close()
        printed = (await self._process.wait()).output if self._process else ""
        raise GitteamError(one_line(f"{cause} {printed[-300:]}", 600))

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)
        if self._process:
            await self._process.kill()

    async def _serve(self) -> None:
        async with Client(self._transport(), read_timeout_seconds=self.call_seconds) as client:
            pages = [await client.list_tools()]
            while cursor := pages[-1].next_cursor:
                pages.append(await client.list_tools(cursor=cursor))
            self._tools.set_result([self._tool(client, t) for page in pages for t in page.tools])
            await asyncio.Future()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        settings = self.settings
        if settings.command:
            sandbox = await self.sandbox()
            self._process = await sandbox.spawn([settings.command, *settings.args], settings.env)
            async with _stdio_transport(self._process) as streams:
                yield streams
        elif settings.type == "sse":
            async with sse_client(settings.url, settings.headers) as streams:
                yield streams
        else:
            async with (
                httpx2.AsyncClient(headers=settings.headers, timeout=self.call_seconds) as http,
                streamable_http_client(settings.url, http_client=http) as streams,
            ):
                yield streams

    def _tool(self, client: Client, listed: types.Tool) -> Tool[AnyArguments]:
        read_only = bool(listed.annotations and listed.annotations.read_only_hint)
        return Tool(
            re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{self.name}__{listed.name}")[:128],
            listed.description or listed.name,
            AnyArguments,
            partial(_call, client, listed.name),
            concurrent=read_only,
            repeatable=read_only,
            writes=not read_only,
            schema=input_schema(listed.input_schema),
        )


async def _call(client: Client, name: str, arguments: AnyArguments) -> ToolResult:
    result = await client.call_tool(name, arguments.root)
    text = "\n".join(map(_text_of, result.content)) or json.dumps(result.structured_content)
    return ToolResult(text, is_error=bool(result.is_error))


def _text_of(block: types.ContentBlock) -> str:
    source = block.resource if isinstance(block, types.EmbeddedResource) else block
    return str(getattr(source, "text", f"[{block.type} content is not shown]"))


@asynccontextmanager
async def _stdio_transport(process: Process) -> AsyncIterator[Any]:
    """Talk to a sandboxed server. The SDK's own stdio transport would start it on the host."""
    from_server, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_server = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with from_server, suppress(ConnectionError, anyio.BrokenResourceError):
            async for line in process.stdout:
                with suppress(ValueError):  # Servers print banners there too.
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    await from_server.send(SessionMessage(message))

    async def write() -> None:
        with to_server, suppress(ConnectionError):
            async for item in to_server:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                process.stdin.write(f"{line}\n".encode())
                await process.stdin.drain()

    with incoming, outgoing:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(write)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()


def _cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{str(error).rstrip('.') or type(error).__name__}."
