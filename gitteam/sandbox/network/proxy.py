"""The HTTP proxy that is a sandbox's only way out. It runs in gitteam's process."""

import hmac
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from gitteam.sandbox.hosts.addresses import normal_host
from gitteam.sandbox.hosts.policy import WEB_PORTS, Destination, HostPolicy
from gitteam.sandbox.hosts.upstream import Upstream
from gitteam.sandbox.network.forwarding import Forwarder, Origin
from gitteam.sandbox.network.outbound import ConnectInside, HostRoute, RouteInside, Router
from gitteam.sandbox.network.streams import HttpError, HttpPeer, splice
from gitteam.text import one_line

_LONGEST_ANSWER = 1000


class Proxy:
    def __init__(
        self,
        policy: HostPolicy,
        upstream: Upstream,
        authorization: str = "",
        connect_inside: ConnectInside | None = None,
    ) -> None:
        """If `authorization` is set, a client must send it as `Proxy-Authorization`."""
        self._router = Router(policy, upstream, connect_inside)
        self._upstream = upstream
        self._authorization = authorization.encode()

    async def serve(self, stream: ByteStream) -> None:
        """Serve a program that knows that it talks to a proxy."""
        await self._serve_requests(stream, None)

    async def serve_local_port(self, stream: ByteStream, port: int) -> None:
        """Serve a program that connected to a granted port of `localhost`."""
        with suppress(HttpError):
            route = await self._router.route(Destination("localhost", port), "http")
            if not isinstance(route, RouteInside):  # That would lead back here.
                await self._tunnel(stream, route, None)

    async def _serve_requests(self, stream: ByteStream, registry: Origin | None) -> None:
        """Inside a tunnel to a `registry`, every request goes there, whatever host it names."""
        client = HttpPeer(stream, h11.SERVER)
        forwarder = Forwarder(client, self._upstream)
        try:
            while request := await _next_request(client):
                if registry is None:
                    await self._serve_proxy_request(request, client, forwarder)
                elif request.target.startswith(b"/"):
                    await forwarder.forward(request, registry, request.target)
                else:
                    raise HttpError(400, "gitteam's proxy expected a path.")
                if not client.start_next_request():
                    break
        except HttpError as error:
            await _answer(client, error)
        finally:
            await forwarder.close()

    async def _serve_proxy_request(
        self, request: h11.Request, client: HttpPeer, forwarder: Forwarder
    ) -> None:
        given = dict(request.headers).get(b"proxy-authorization", b"")
        if self._authorization and not hmac.compare_digest(given, self._authorization):
            raise HttpError(407, "This proxy serves only its own gitteam sandbox.")
        destination, scheme, path = _parse_target(request)
        route = await self._router.route(destination, scheme)
        if request.method == b"CONNECT":
            await self._tunnel(client.stream, route, client)
        else:
            await forwarder.forward(request, Origin(route, scheme == "https"), path)

    async def _tunnel(self, stream: ByteStream, route: HostRoute, asker: HttpPeer | None) -> None:
        """Carry a connection along `route`. `asker` is the client, if it sent a CONNECT."""
        logins = self._upstream.logins_at(route.destination)
        if logins and not isinstance(route, RouteInside):
            # Of the spellings of `localhost`, the certificate and lock files have the user's.
            destination = replace(route.destination, host=logins[0].server.host)
            registry = Origin(replace(route, destination=destination), logins[0].tls)
            await self._serve_registry(await _accept(stream, asker), registry)
            return
        with route.failures_as_502():
            server = await route.connect()
        async with server:
            await splice(await _accept(stream, asker), server)

    async def _serve_registry(self, stream: ByteStream, registry: Origin) -> None:
        if registry.tls:
            context = self._upstream.certificates.server_context(registry.route.destination.host)
            stream = await TLSStream.wrap(
                stream, server_side=True, ssl_context=context, standard_compatible=False
            )
        await self._serve_requests(stream, registry)


async def _next_request(client: HttpPeer) -> h11.Request | None:
    try:
        event = await client.receive()
    except h11.RemoteProtocolError:
        raise HttpError(400, "gitteam's proxy expected an HTTP/1.1 request.") from None
    return event if isinstance(event, h11.Request) else None


def _parse_target(request: h11.Request) -> tuple[Destination, str, bytes]:
    """Return the destination, the scheme and the path. A tunnel counts as https."""
    target = request.target.decode()
    try:
        url = urlsplit(f"https://{target}" if request.method == b"CONNECT" else target)
        default_port = WEB_PORTS[url.scheme]
        destination = Destination(normal_host(url.hostname or ""), url.port or default_port)
    except (ValueError, KeyError):
        raise HttpError(400, "gitteam's proxy expected a URL, or CONNECT host:port.") from None
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return destination, url.scheme, path.encode()


async def _accept(stream: ByteStream, asker: HttpPeer | None) -> ByteStream:
    if asker is None:
        return stream
    await asker.receive()  # The end of the CONNECT request.
    await asker.send(h11.Response(status_code=200, reason="OK", headers=[]))
    return asker.as_tunnel()


async def _answer(client: HttpPeer, error: HttpError) -> None:
    # Most programs show only the status line of a refused CONNECT, so that holds the text too.
    text = one_line(error.text, _LONGEST_ANSWER).encode("ascii", "replace")
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(text) + 1))]
    headers.append(("Connection", "close"))
    if error.status == 407:
        headers.append(("Proxy-Authenticate", 'Basic realm="gitteam"'))
    await client.send(h11.Response(status_code=error.status, reason=text, headers=headers))
    await client.send(h11.Data(text + b"\n"), h11.EndOfMessage())
