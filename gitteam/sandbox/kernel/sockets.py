"""Enforces the kernel sandbox's network rules on Linux.

Landlock can filter by port but not by address, and it lets a process connect to any unix socket,
such as Docker's or the SSH agent's. So the broker makes each `connect` and `listen` itself.
"""

import errno
import ipaddress
import os
import select
import socket
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from gitteam.sandbox.kernel.syscalls import check_result, libc
from gitteam.sandbox.network.sockets import listening_sockets


class ProxyRoute(NamedTuple):
    """Takes connections for some ports of `localhost` to the proxy, which may add a login."""

    proxy_port: int
    authorization: str
    ports: Sequence[int]

    def connect(self, sock: socket.socket, port: int) -> None:
        host = "127.0.0.1" if sock.family == socket.AF_INET else "::ffff:127.0.0.1"
        sock.connect_ex((host, self.proxy_port))
        _wait(sock, select.POLLOUT)
        request = f"CONNECT localhost:{port} HTTP/1.0\r\nProxy-Authorization: {self.authorization}"
        sock.send(f"{request}\r\n\r\n".encode())
        answer = b""
        while not answer.endswith(b"\r\n\r\n"):
            _wait(sock, select.POLLIN)
            if not (byte := sock.recv(1)):  # What follows the answer is the caller's.
                break
            answer += byte
        if not answer.startswith(b"HTTP/1.1 200 "):
            raise OSError(errno.ECONNREFUSED, "the proxy refused")


def _wait(sock: socket.socket, event: int) -> None:
    poller = select.poll()
    poller.register(sock, event)
    poller.poll()


class SocketCalls:
    """Lets the sandbox reach its own servers, the granted ports, and the network if granted."""

    def __init__(
        self, network: bool, ports: Sequence[int], folders: Sequence[str], proxy: ProxyRoute
    ) -> None:
        self._proxy = proxy
        self._network = network
        self._ports = ports
        self._folders = tuple(f"{os.path.realpath(folder)}/" for folder in folders)
        self._own_servers: set[int] = set()
        self._own_names: set[bytes] = set()

    def listen(self, sock: socket.socket, backlog: int) -> None:
        self._own_servers.add(os.fstat(sock.fileno()).st_ino)
        if isinstance(abstract_name := sock.getsockname(), bytes):
            self._own_names.add(abstract_name)
        sock.listen(backlog)

    def connect(self, sock: socket.socket, thread: int, address: bytes) -> None:
        with ExitStack() as stack:
            if sock.family == socket.AF_UNIX:
                address = address[:2] + self._check_unix_socket(thread, address[2:], stack)
            elif not self._network and sock.family != socket.AF_NETLINK:
                port = self._check_loopback(address)
                if port and port in self._proxy.ports:
                    self._proxy.connect(sock, port)
                    return
            check_result(libc.connect(sock.fileno(), address, len(address)))

    def _check_unix_socket(self, thread: int, name: bytes, stack: ExitStack) -> bytes:
        """Check a unix socket's address, and return one that cannot be redirected afterwards."""
        if name in self._own_names:
            return name
        if name.startswith(b"\0"):
            raise OSError(errno.ECONNREFUSED, "not a server of this sandbox")
        path = os.path.join(b"/proc/%d/cwd" % thread, name.split(b"\0")[0])
        descriptor = os.open(path, os.O_PATH)
        stack.callback(os.close, descriptor)
        if not (os.readlink(f"/proc/self/fd/{descriptor}") + "/").startswith(self._folders):
            raise OSError(errno.EACCES, "outside the workspace")
        return b"/proc/self/fd/%d" % descriptor

    def _check_loopback(self, address: bytes) -> int | None:
        """Check an internet address, and return its port."""
        family, port = int.from_bytes(address[:2], "little"), int.from_bytes(address[2:4], "big")
        if family == socket.AF_UNSPEC:
            return None
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if not (host.is_loopback or host.is_unspecified):
            raise OSError(errno.ENETUNREACH, "the sandbox has no network")
        if port not in self._ports:
            servers = set(listening_sockets(port))
            if not servers or not servers <= self._own_servers:
                raise OSError(errno.ECONNREFUSED, "not a server of this sandbox")
        return port
