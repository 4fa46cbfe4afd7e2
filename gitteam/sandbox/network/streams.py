"""Copies bytes between connections, and speaks HTTP/1.1 over one."""

from collections.abc import Iterable
from contextlib import suppress

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteStream

STREAM_ERRORS = (
    OSError,
    anyio.BrokenResourceError,
    anyio.ClosedResourceError,
    anyio.EndOfStream,
    h11.ProtocolError,
)
Headers = list[tuple[bytes, bytes]]
# These concern one connection. h11 takes care of Content-Length and Transfer-Encoding.
_NOT_FORWARDED = {
    *(b"connection", b"keep-alive", b"te", b"upgrade", b"expect", b"host"),
    *(b"proxy-connection", b"proxy-authorization", b"proxy-authenticate"),
}


class HttpError(Exception):
    """Becomes the proxy's own answer to a request."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status, self.text = status, text


class HttpPeer:
    def __init__(self, stream: ByteStream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        """`role` is the part that gitteam plays."""
        self.stream = stream
        self.state = h11.Connection(role)

    async def receive(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            try:
                self.state.receive_data(await self.stream.receive())
            except anyio.EndOfStream:
                self.state.receive_data(b"")
        return event

    async def send(self, *events: h11.Event) -> None:
        if data := b"".join(self.state.send(event) or b"" for event in events):
            await self.stream.send(data)

    async def receive_response(self) -> h11.Response:
        while isinstance(event := await self.receive(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise anyio.EndOfStream
        return event

    async def pass_body_to(self, other: "HttpPeer") -> None:
        while isinstance(event := await self.receive(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    def start_next_request(self) -> bool:
        """Return False if the connection cannot carry another request."""
        if self.state.our_state is h11.DONE and self.state.their_state is h11.DONE:
            self.state.start_next_cycle()
            return True
        return False

    def as_tunnel(self) -> ByteStream:
        """Return the connection after a CONNECT, with the bytes that were read too early."""
        stream = BufferedByteStream(self.stream)
        stream.feed_data(self.state.trailing_data[0])
        return stream


def forwarded(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_FORWARDED]


async def splice(one: ByteStream, other: ByteStream) -> None:
    """Copy in both directions, until both have ended or one breaks."""

    async def copy(source: ByteStream, target: ByteStream) -> None:
        # TLS, as to an https:// proxy, cannot end in one direction only.
        with suppress(*STREAM_ERRORS, NotImplementedError):
            async for data in source:
                await target.send(data)
            await target.send_eof()
            return
        copies.cancel_scope.cancel()

    async with anyio.create_task_group() as copies:
        copies.start_soon(copy, one, other)
        copies.start_soon(copy, other, one)
