"""Passes one client's HTTP requests on to their servers, and adds registry logins."""

from dataclasses import dataclass

import anyio
import h11

from gitteam.sandbox.hosts.upstream import STAND_IN_TOKEN, Upstream
from gitteam.sandbox.network.company_proxy import CompanyProxy, start_tls
from gitteam.sandbox.network.outbound import HostRoute, RouteInside
from gitteam.sandbox.network.streams import STREAM_ERRORS, Headers, HttpPeer, forwarded

_READING_METHODS = (b"GET", b"HEAD")
_METHOD_OVERRIDES = (b"x-http-method-override", b"x-http-method", b"x-method-override")


@dataclass(frozen=True)
class Origin:
    route: HostRoute
    tls: bool

    @property
    def authority(self) -> bytes:
        return str(self.route.destination).removesuffix(":443" if self.tls else ":80").encode()

    @property
    def http_proxy(self) -> CompanyProxy | None:
        """Return the proxy that is sent whole requests. Many refuse CONNECT except to port 443."""
        via = self.route.via
        return via if via and via.speaks_http and not self.tls else None


class Forwarder:
    """Keeps the connection to the last server for the next request. It follows no redirect."""

    def __init__(self, client: HttpPeer, upstream: Upstream) -> None:
        self._client = client
        self._upstream = upstream
        self._origin: Origin | None = None
        self._server: HttpPeer | None = None

    async def forward(self, request: h11.Request, origin: Origin, path: bytes) -> None:
        headers = [(b"Host", origin.authority), *self._with_login(request, origin, path)]
        if proxy := origin.http_proxy:
            path = b"http://" + origin.authority + path
            headers += proxy.headers
        outgoing = h11.Request(method=request.method, target=path, headers=headers)
        with origin.route.failures_as_502():
            server, response = await self._exchange(outgoing, origin)
        if proxy and response.status_code == 407:
            raise proxy.error(origin.route.destination, response.status_code)
        headers = forwarded(response.headers.raw_items())
        await self._client.send(
            h11.Response(status_code=response.status_code, reason=response.reason, headers=headers)
        )
        await server.pass_body_to(self._client)
        # A server that ignores a body would take it for the start of the next request.
        if not (_only_reads(request) and server.start_next_request()):
            await self.close()

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            await anyio.aclose_forcefully(server.stream)

    def _with_login(self, request: h11.Request, origin: Origin, path: bytes) -> Headers:
        headers = forwarded(request.headers.raw_items())
        if isinstance(origin.route, RouteInside):
            return headers
        headers = [(name, value) for name, value in headers if STAND_IN_TOKEN.encode() not in value]
        has_own = any(name.lower() == b"authorization" for name, _ in headers)
        login = self._upstream.login_for(origin.route.destination, origin.tls, path.decode())
        if login and _only_reads(request) and not has_own:
            headers.append((b"Authorization", login.header.encode()))
        return headers

    async def _exchange(
        self, request: h11.Request, origin: Origin
    ) -> tuple[HttpPeer, h11.Response]:
        if self._server and origin == self._origin and _only_reads(request):
            try:
                await self._server.send(request, h11.EndOfMessage())
                response = await self._server.receive_response()
            except STREAM_ERRORS:
                pass  # The server has closed the idle connection.
            else:
                await self._client.receive()
                return self._server, response
        await self.close()
        self._origin = origin
        self._server = server = await self._connect(origin)
        await server.send(request)
        if self._client.state.they_are_waiting_for_100_continue:
            await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))
        await self._client.pass_body_to(server)
        return server, await server.receive_response()

    async def _connect(self, origin: Origin) -> HttpPeer:
        stream = await (origin.http_proxy or origin.route).connect()
        if origin.tls:
            host = origin.route.destination.host
            stream = await start_tls(stream, host, self._upstream.certificates)
        return HttpPeer(stream, h11.CLIENT)


def _only_reads(request: h11.Request) -> bool:
    headers = dict(request.headers)
    has_body = b"transfer-encoding" in headers or headers.get(b"content-length", b"0") != b"0"
    is_overridden = any(name in headers for name in _METHOD_OVERRIDES)
    return request.method in _READING_METHODS and not (has_body or is_overridden)
