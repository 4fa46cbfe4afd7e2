"""Serves gitteam's tools over MCP, on standard streams or on one member's socket."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from gitteam.agent.base import ToolResult
from gitteam.agent.tools.toolbox import LONGEST_RESULT

CallTool = Callable[[str, dict[str, Any]], Awaitable[ToolResult]]

_LONGEST_LINE = 64 * 1024 * 1024
# Claude Code would put a longer result in a file, which it has no tool to read.
_META = {"anthropic/maxResultSizeChars": LONGEST_RESULT}
_RELAY = """
import os, socket, sys, threading
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
def send():
    while data := os.read(0, 65536):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
while data := link.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


def tool_server(
    definitions: Sequence[dict[str, Any]], answer: CallTool, instructions: str | None = None
) -> Server[Any]:
    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool(**each, _meta=_META) for each in definitions]
        )

    async def call_tool(_: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        result = await answer(call.name, call.arguments or {})
        content = types.TextContent(text=result.text)
        return types.CallToolResult(content=[content], is_error=result.is_error)

    return Server(
        "gitteam", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve(server: Server[Any], streams: Any = None) -> None:
    """Serve one client, by default on stdin and stdout, until it hangs up."""
    async with stdio_server(streams, streams) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


@asynccontextmanager
async def member_socket(server: Server[Any], folder: Path) -> AsyncIterator[list[str]]:
    """Serve on a socket in `folder`, which only one sandbox sees. Yield the command to connect."""
    path = folder / f"{os.urandom(4).hex()}.sock"
    clients: set[asyncio.Task[None]] = set()

    async def serve_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await serve(server, _Lines(reader, writer))
        finally:
            writer.close()

    listener = await asyncio.start_unix_server(
        lambda *streams: clients.add(asyncio.create_task(serve_client(*streams))),
        path,
        limit=_LONGEST_LINE,
    )
    try:
        # Every sandbox can run the interpreter, though not gitteam's packages.
        yield [os.path.realpath(sys.executable), "-I", "-S", "-c", _RELAY, str(path)]
    finally:
        listener.close()
        path.unlink(missing_ok=True)
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)


class _Lines:
    """Makes a connection look like the text files that the SDK's stdio server expects."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        with suppress(ConnectionError):
            await self._writer.drain()
