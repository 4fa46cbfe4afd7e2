"""Enforces the kernel sandbox's network rules on Linux.

Landlock can filter by port but not by address, and it lets a process connect to any unix socket,
such as Docker's or the SSH agent's. So the broker makes each `connect` and `listen` itself.
"""

import errno
import ipaddress
import os
import socket
from collections.abc import Sequence
from contextlib import ExitStack

from gitteam.sandbox.kernel.syscalls import check_result, libc
from gitteam.sandbox.network.sockets import listening_sockets


class SocketCalls:
    """Lets the sandbox reach its own servers, the granted ports, and the network if granted."""

    def __init__(self, network: bool, ports: Sequence[int], folders: Sequence[str]) -> None:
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
                self._check_loopback(address)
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

    def _check_loopback(self, address: bytes) -> None:
        family, port = int.from_bytes(address[:2], "little"), int.from_bytes(address[2:4], "big")
        if family == socket.AF_UNSPEC:
            return
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if not (host.is_loopback or host.is_unspecified):
            raise OSError(errno.ENETUNREACH, "the sandbox has no network")
        if port not in self._ports:
            servers = set(listening_sockets(port))
            if not servers or not servers <= self._own_servers:
                raise OSError(errno.ECONNREFUSED, "not a server of this sandbox")
