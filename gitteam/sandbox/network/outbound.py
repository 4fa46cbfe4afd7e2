"""Checks a destination against the policy, and connects to the very address that it checked."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from ipaddress import ip_address

import anyio
from anyio.abc import ByteStream

from gitteam.sandbox.hosts.addresses import Address, is_loopback, is_private, parse_address
from gitteam.sandbox.hosts.policy import Destination, HostPolicy
from gitteam.sandbox.hosts.upstream import Upstream
from gitteam.sandbox.network.company_proxy import CompanyProxy, company_proxy_for
from gitteam.sandbox.network.sockets import listening_sockets
from gitteam.sandbox.network.streams import STREAM_ERRORS, HttpError

_LOCALHOST = (ip_address("127.0.0.1"), ip_address("::1"))
_CONNECT_SECONDS = 15
_LOOKUP_SECONDS_BEHIND_PROXY = 3

ConnectInside = Callable[[Address, int], Awaitable[ByteStream | None]]
"""This connects to a port as a command in the sandbox would. It gives None if that fails."""


@dataclass(frozen=True)
class HostRoute:
    """Leads to a destination that the policy has allowed."""

    destination: Destination
    addresses: list[Address]
    via: CompanyProxy | None

    async def connect(self) -> ByteStream:
        if self.via:
            return await self.via.open_tunnel(self.destination)
        *others, last = self.addresses
        for address in others:
            with suppress(OSError):
                return await self._connect_to(address)
        return await self._connect_to(last)

    async def _connect_to(self, address: Address) -> ByteStream:
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await anyio.connect_tcp(address, self.destination.port)

    @contextmanager
    def failures_as_502(self) -> Iterator[None]:
        try:
            yield
        except STREAM_ERRORS as error:
            way = f" through {self.via}" if self.via else ""
            cause = str(error.__cause__ or error) or "no answer"
            text = f"gitteam could not reach {self.destination}{way}: {cause}"
            raise HttpError(502, text) from None


@dataclass(frozen=True)
class RouteInside(HostRoute):
    """Leads back to the sandbox's own loopback, for a program that ignores NO_PROXY."""

    policy: HostPolicy
    connect_inside: ConnectInside

    async def connect(self) -> ByteStream:
        for address in self.addresses:
            if stream := await self.connect_inside(address, self.destination.port):
                return stream
        # Without a server on the host, a grant would not help. A test may be waiting for its own.
        if any(listening_sockets(self.destination.port)):
            raise _refuse(self.policy, self.destination)
        raise HttpError(502, f"No server in the sandbox listens on {self.destination}.")


class Router:
    def __init__(
        self, policy: HostPolicy, upstream: Upstream, connect_inside: ConnectInside | None = None
    ) -> None:
        self.policy = policy
        self._upstream = upstream
        self._connect_inside = connect_inside
        self._known_only_to_proxy: set[str] = set()

    async def route(self, destination: Destination, scheme: str) -> HostRoute:
        """Raise HttpError if the destination is refused. `scheme` picks the company's proxy."""
        via = company_proxy_for(destination, scheme, self._upstream)
        is_name = not (is_loopback(destination.host) or parse_address(destination.host))
        if is_name and not await self.policy.allows(destination):
            raise _refuse(self.policy, destination)
        addresses = await self._addresses(destination.host, behind_proxy=bool(via))
        public = [each for each in addresses if not (is_private(each) or is_own_address(each))]
        is_public = bool(public) if addresses else _looks_public(destination.host)
        destination = replace(destination, private=not is_public)
        if (destination.private or not is_name) and not await self.policy.allows(destination):
            is_local = not is_name and all(x.is_loopback or x.is_unspecified for x in addresses)
            if is_local and self._connect_inside:
                return RouteInside(destination, addresses, None, self.policy, self._connect_inside)
            raise _refuse(self.policy, destination)
        self.policy.on_used(destination)
        return HostRoute(destination, public or addresses, via)

    async def _addresses(self, host: str, *, behind_proxy: bool) -> list[Address]:
        """Look a host up. The list is empty if only the company's proxy can do that."""
        if address := parse_address(host):
            return [address]
        if is_loopback(host):
            return list(_LOCALHOST)
        if behind_proxy and host in self._known_only_to_proxy:
            return []
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS_BEHIND_PROXY if behind_proxy else None):
                return await look_up(host)
        except OSError as error:
            if not behind_proxy:
                raise HttpError(502, f"gitteam could not look up {host}: {error}") from None
            self._known_only_to_proxy.add(host)
            return []


async def look_up(name: str) -> list[Address]:
    """List IPv4 addresses first, because a broken IPv6 route fails only after a long wait."""
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = filter(None, (parse_address(str(entry[4][0])) for entry in found))
    return sorted(dict.fromkeys(addresses), key=lambda address: address.version)


def is_own_address(address: Address) -> bool:
    """Ask the routing table whether this machine has the address. No packet is sent."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((str(address), 9))
        return parse_address(probe.getsockname()[0]) == address
    return False


def _refuse(policy: HostPolicy, destination: Destination) -> HttpError:
    policy.on_refused(destination)
    return HttpError(403, policy.refusal(destination))


def _looks_public(name: str) -> bool:
    return "." in name and not name.endswith((".local", ".internal"))
