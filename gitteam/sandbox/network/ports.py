"""Forwards connections from a sandbox's loopback to a granted port on the host's loopback."""

import asyncio
import socket
from contextlib import closing, suppress


async def forward(listener: socket.socket, port: int) -> asyncio.Server:
    async def relay(inner_reader: asyncio.StreamReader, inner_writer: asyncio.StreamWriter) -> None:
        with closing(inner_writer), suppress(OSError, asyncio.CancelledError):
            host_reader, host_writer = await asyncio.open_connection("localhost", port)
            with closing(host_writer):
                await asyncio.gather(
                    _copy(inner_reader, host_writer), _copy(host_reader, inner_writer)
                )

    return await asyncio.start_server(relay, sock=listener)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
