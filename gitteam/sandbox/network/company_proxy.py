"""Connects through the proxy that the user's own programs use, with its login."""

import ipaddress
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from urllib import request
from urllib.parse import unquote, urlsplit

import anyio
import h11
from anyio.abc import ByteStream, SocketStream
from anyio.streams.tls import TLSStream

from gitteam.sandbox.hosts.addresses import is_loopback, parse_address
from gitteam.sandbox.hosts.policy import WEB_PORTS, Destination
from gitteam.sandbox.hosts.upstream import Certificates, Upstream
from gitteam.sandbox.network.streams import Headers, HttpError, HttpPeer

_SOCKS_PORT = 1080


class CompanyProxy:
    def __init__(self, url: str, certificates: Certificates) -> None:
        self._certificates = certificates
        try:
            self._url = urlsplit(url if "://" in url else f"http://{url}")
            self._port = self._url.port or WEB_PORTS.get(self._url.scheme, _SOCKS_PORT)
        except ValueError:
            # The error's own text may quote the password.
            raise HttpError(502, "gitteam cannot read the URL of your proxy.") from None
        self._host = self._url.hostname or ""
        self._user = unquote(self._url.username or "")
        self._password = unquote(self._url.password or "")
        self.speaks_http = not self._url.scheme.startswith("socks")

    def __str__(self) -> str:
        return f"your proxy {self._host}:{self._port}"

    @property
    def headers(self) -> Headers:
        login = b64encode(f"{self._user}:{self._password}".encode())
        return [(b"Proxy-Authorization", b"Basic " + login)] if self._user else []

    async def connect(self) -> ByteStream:
        stream = await anyio.connect_tcp(self._host, self._port)
        if self._url.scheme == "https":
            return await start_tls(stream, self._host, self._certificates)
        return stream

    async def open_tunnel(self, destination: Destination) -> ByteStream:
        if not self.speaks_http:
            return await self._open_socks_tunnel(destination)
        peer, target = HttpPeer(await self.connect(), h11.CLIENT), str(destination).encode()
        try:
            headers = [(b"Host", target), *self.headers]
            connect = h11.Request(method="CONNECT", target=target, headers=headers)
            await peer.send(connect, h11.EndOfMessage())
            status = (await peer.receive_response()).status_code
            if not 200 <= status < 300:
                raise self.error(destination, status)
        except BaseException:
            await anyio.aclose_forcefully(peer.stream)
            raise
        return peer.as_tunnel()

    def error(self, destination: Destination, status: int) -> HttpError:
        answer = "Check its login in $HTTPS_PROXY" if status == 407 else f"It answered {status}"
        return HttpError(502, f"gitteam asked {self} for {destination}. {answer}.")

    async def _open_socks_tunnel(self, destination: Destination) -> ByteStream:
        from python_socks import ProxyError, ProxyType
        from python_socks.async_.asyncio import Proxy

        kind = ProxyType.SOCKS4 if self._url.scheme.startswith("socks4") else ProxyType.SOCKS5
        proxy = Proxy(kind, self._host, self._port, self._user, self._password, rdns=True)
        try:
            connected = await proxy.connect(destination.host, destination.port)
        except ProxyError as error:
            raise OSError(str(error)) from None
        return await SocketStream.from_socket(connected)


def company_proxy_for(
    destination: Destination, scheme: str, upstream: Upstream
) -> CompanyProxy | None:
    proxies = request.getproxies_environment() if upstream.proxies is None else upstream.proxies
    url = proxies.get(scheme) or proxies.get("all")
    if not url or is_loopback(destination.host) or _is_exempt(destination, proxies):
        return None
    return CompanyProxy(url, upstream.certificates)


def _is_exempt(destination: Destination, proxies: Mapping[str, str]) -> bool:
    """Apply NO_PROXY. `urllib` knows neither `*.example.com` nor address ranges."""
    entries = [each.removeprefix("*.") for each in proxies.get("no", "").replace(",", " ").split()]
    if address := parse_address(destination.host):
        for entry in entries:
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
    bypass = request.proxy_bypass_environment  # type: ignore[attr-defined]
    return "*" in entries or bool(bypass(str(destination), {"no": ",".join(entries)}))


async def start_tls(stream: ByteStream, host: str, certificates: Certificates) -> ByteStream:
    context = certificates.client_context
    try:
        return await TLSStream.wrap(
            stream, hostname=host, ssl_context=context, standard_compatible=False
        )
    except BaseException:
        await anyio.aclose_forcefully(stream)
        raise
