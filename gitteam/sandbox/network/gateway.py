"""Accepts the connections that leave one sandbox: to a granted port, or to its proxy."""

import asyncio
import itertools
import os
import socket
import sys
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import suppress

import anyio
from anyio.abc import ByteStream, SocketStream

from gitteam.sandbox.hosts.policy import HostPolicy
from gitteam.sandbox.hosts.upstream import Upstream
from gitteam.sandbox.network.outbound import ConnectInside
from gitteam.sandbox.network.proxy import Proxy
from gitteam.sandbox.network.streams import STREAM_ERRORS, splice
from gitteam.sandbox.network.variables import ProxyAddress

# Servers rarely use this port, and Linux does not hand it out.
_FIRST_PROXY_PORT = 61128
MOST_CONNECTIONS = 128
"""Further connections to the proxy wait, so that a command cannot use up gitteam's descriptors."""
_RETRY_SECONDS = 0.1


class Gateway:
    def __init__(
        self,
        ports: Sequence[int] = (),
        hosts: HostPolicy | None = None,
        upstream: Upstream | None = None,
    ) -> None:
        """Without `hosts`, there is no proxy."""
        self._hosts, self._upstream = hosts, upstream or Upstream()
        self.proxied_ports = hosts.loopback_ports if hosts else ()
        """Connections to these ports of `localhost` go through the proxy's checks."""
        taken = {*ports, *self.proxied_ports}
        port = next(each for each in itertools.count(_FIRST_PROXY_PORT) if each not in taken)
        self.address = ProxyAddress(port)
        self.ports_inside = sorted({*taken, port} if hosts else taken)
        """The sandbox must listen on these ports of its loopback, and `serve` each listener."""
        self.host_ports: tuple[int, ...] = ()
        """A sandbox that shares the host's loopback must be let through to these ports too."""
        self._connect_inside: ConnectInside | None = None
        self._proxy = self._new_proxy()
        self._acceptors: list[asyncio.Task[None]] = []
        self._connections: set[asyncio.Task[None]] = set()

    def listen_on_host(self) -> None:
        """Serve a sandbox that has no loopback of its own. The proxy then asks for a password."""
        self.ports_inside = []
        if self._hosts:
            listener = socket.create_server(("127.0.0.1", 0))
            self.address = ProxyAddress(listener.getsockname()[1], os.urandom(16).hex())
            self._proxy = self._new_proxy()
            self.host_ports = (self.address.port, *self.proxied_ports)
            self.serve(listener)

    def lead_back_with(self, connect_inside: ConnectInside) -> None:
        """Let the proxy pass requests for `localhost` back to the sandbox's own servers."""
        self._connect_inside = connect_inside
        self._proxy = self._new_proxy()

    def serve(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        acceptor = asyncio.create_task(self._accept(listener))
        acceptor.add_done_callback(lambda _: listener.close())
        self._acceptors.append(acceptor)

    async def carry(self, stream: ByteStream, port: int) -> None:
        """Serve a connection that a command made to `port`."""
        if port == self.address.port:
            await self._proxy.serve(stream)
        elif port in self.proxied_ports:
            await self._proxy.serve_local_port(stream, port)
        else:
            async with await anyio.connect_tcp("localhost", port) as server:
                await splice(stream, server)

    def run(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Start work that ends when the gateway closes or gets another policy."""
        task = asyncio.create_task(work)
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)
        return task

    def with_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Add the proxy's variables, except those that `env` sets to nothing."""
        if not self._hosts:
            return dict(env)
        emptied = {name: "" for name in self.address.variables() if env.get(name) == ""}
        # The further variables change how programs behave, so only a grant brings them.
        more = self.address.more_variables(env) if self._hosts.grants_anything else {}
        return {**env, **self.address.variables(), **more, **emptied}

    def use_hosts(self, hosts: HostPolicy | None) -> bool:
        """Switch to another policy. Return False if that needs other listeners."""
        if not (hosts and self._hosts):
            return hosts is self._hosts
        if hosts.loopback_ports != self.proxied_ports:
            return False
        for connection in self._connections:
            connection.cancel()
        self._hosts = hosts
        self._proxy = self._new_proxy()
        return True

    def close(self) -> None:
        for task in (*self._acceptors, *self._connections):
            task.cancel()

    def _new_proxy(self) -> Proxy:
        hosts = self._hosts or HostPolicy()
        return Proxy(hosts, self._upstream, self.address.authorization, self._connect_inside)

    async def _accept(self, listener: socket.socket) -> None:
        port = listener.getsockname()[1]
        # A granted server has its own limit, and a pool of database connections may be large.
        free = asyncio.Semaphore(MOST_CONNECTIONS if port == self.address.port else sys.maxsize)
        while await free.acquire():
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # There may be no descriptor left.
                free.release()
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            connection = self.run(self._serve_connection(accepted, port))
            connection.add_done_callback(lambda _: free.release())

    async def _serve_connection(self, accepted: socket.socket, port: int) -> None:
        try:
            stream = await SocketStream.from_socket(accepted)
        except (OSError, ValueError):  # The client has gone already.
            accepted.close()
            return
        with suppress(*STREAM_ERRORS):
            async with stream:
                await self.carry(stream, port)
