"""The kernel sandbox's network rules on Linux.

Landlock knows ports but not addresses, and lets a process connect to any unix socket, such as
Docker's or the SSH agent's. So a seccomp filter hands each `connect` and `listen` to a broker
outside the sandbox. The broker makes the call itself, on a copy of the address: were it to let the
call go on, another thread could change the address after the check.
"""

import ctypes
import errno
import fcntl
import ipaddress
import os
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

libc = ctypes.CDLL(None, use_errno=True)


class _Machine(NamedTuple):
    audit: int
    seccomp: int
    socket: int
    socketpair: int
    connect: int
    listen: int
    sendto: int
    sendmsg: int
    sendmmsg: int


_MACHINES = {
    "x86_64": _Machine(0xC000003E, 317, 41, 53, 42, 50, 44, 46, 307),
    "aarch64": _Machine(0xC00000B7, 277, 198, 199, 203, 201, 206, 211, 269),
}
_IO_URING_SETUP, _PIDFD_GETFD, _X32_CALLS = 425, 438, 0x40000000
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_SET_FILTER = 1
# With a listener, and with calls that no signal restarts once the broker has begun on them.
_FILTER_FLAGS = 8 | 32
_LOAD, _AND, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL_WITH = 0x7FFF0000, 0x7FC00000, 0x50000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_TCP_LISTEN = "0A"

_Program = list[tuple[int, int, int, int]]


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def hand_calls_to(guard: socket.socket, *, network: bool) -> None:
    machine = _MACHINES[os.uname().machine]
    program = _filter(machine, network)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener = checked(libc.syscall(machine.seccomp, _SET_FILTER, _FILTER_FLAGS, header))
    socket.send_fds(guard, [b"!"], [listener])
    os.close(listener)


def _filter(machine: _Machine, network: bool) -> _Program:
    def when(field: int, value: int, then: _Program, test: int = _IF_EQUAL) -> _Program:
        return [(_LOAD, 0, 0, field), (test, 0, len(then), value), *then]

    def argument(index: int) -> int:
        return _ARGUMENTS + 8 * index

    allow, notify = [(_RETURN, 0, 0, _ALLOW)], [(_RETURN, 0, 0, _NOTIFY)]
    deny, absent = ([(_RETURN, 0, 0, _FAIL_WITH | code)] for code in (errno.EACCES, errno.ENOSYS))

    def of_type(kind: int, then: _Program) -> _Program:
        return [
            (_LOAD, 0, 0, argument(1)),
            (_AND, 0, 0, 0xF),
            (_IF_EQUAL, 0, len(then), kind),
            *then,
        ]

    # A datagram names its own destination, so it would pass the broker by.
    unix = of_type(socket.SOCK_STREAM, allow) + of_type(socket.SOCK_SEQPACKET, allow) + deny
    tcp = when(argument(2), 0, allow) + when(argument(2), socket.IPPROTO_TCP, allow)
    internet = allow if network else of_type(socket.SOCK_STREAM, tcp) + deny
    new_socket = [
        *when(argument(0), socket.AF_UNIX, unix),
        *when(argument(0), socket.AF_INET, internet),
        *when(argument(0), socket.AF_INET6, internet),
        *when(argument(0), socket.AF_NETLINK, when(argument(2), socket.NETLINK_ROUTE, allow)),
        *deny,
    ]

    def no_fast_open(flags: int) -> _Program:
        return when(argument(flags), socket.MSG_FASTOPEN, deny, _IF_ANY_BIT)

    native = [
        *when(_NUMBER, _X32_CALLS, absent, _IF_ANY_BIT),
        *when(_NUMBER, _IO_URING_SETUP, absent),
        *when(_NUMBER, machine.connect, notify),
        *when(_NUMBER, machine.listen, notify),
        *when(_NUMBER, machine.socket, new_socket),
        *when(_NUMBER, machine.socketpair, unix),
        *when(_NUMBER, machine.sendto, no_fast_open(3)),
        *when(_NUMBER, machine.sendmsg, no_fast_open(2)),
        *when(_NUMBER, machine.sendmmsg, no_fast_open(3)),
        *allow,
    ]
    return when(_ARCHITECTURE, machine.audit, native) + absent


class Broker:
    """Lets the sandbox reach its own servers, the granted ports, and the network if granted."""

    def __init__(
        self, listener: int, network: bool, ports: Sequence[int], folders: Sequence[str]
    ) -> None:
        self._listener = listener
        self._network = network
        self._ports = ports
        self._folders = tuple(f"{os.path.realpath(folder)}/" for folder in folders)
        self._own_servers: set[int] = set()
        self._own_names: set[bytes] = set()

    def take_call(self) -> None:
        call = bytearray(80)
        with suppress(OSError):  # The caller was interrupted.
            fcntl.ioctl(self._listener, _RECEIVE, call)
            # A connect may block, and must not hold up the others.
            threading.Thread(target=self._answer, args=(call,), daemon=True).start()

    def _answer(self, call: bytearray) -> None:
        call_id, thread, _, number, _, _, descriptor, *arguments = struct.unpack("QIIiIQ6Q", call)
        failure = errno.EINVAL
        try:
            with _socket_of(thread, descriptor) as theirs:
                if number == _MACHINES[os.uname().machine].listen:
                    self._listen(theirs, ctypes.c_int(arguments[0]).value)
                else:
                    self._connect(theirs, thread, _memory(thread, *arguments[:2]))
            failure = 0
        except OSError as error:
            failure = error.errno or failure
        finally:
            with suppress(OSError):
                fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", call_id, 0, -failure, 0))

    def _listen(self, theirs: socket.socket, backlog: int) -> None:
        self._own_servers.add(os.fstat(theirs.fileno()).st_ino)
        if isinstance(abstract_name := theirs.getsockname(), bytes):
            self._own_names.add(abstract_name)
        theirs.listen(backlog)

    def _connect(self, theirs: socket.socket, thread: int, address: bytes) -> None:
        with ExitStack() as held:
            if theirs.family == socket.AF_UNIX:
                address = address[:2] + self._own_unix_socket(thread, address[2:], held)
            elif not self._network and theirs.family != socket.AF_NETLINK:
                self._check_loopback(address)
            checked(libc.connect(theirs.fileno(), address, len(address)))

    def _own_unix_socket(self, thread: int, name: bytes, held: ExitStack) -> bytes:
        if name in self._own_names:
            return name
        if name.startswith(b"\0"):
            raise OSError(errno.ECONNREFUSED, "not a server of this sandbox")
        pinned = os.open(os.path.join(b"/proc/%d/cwd" % thread, name.split(b"\0")[0]), os.O_PATH)
        held.callback(os.close, pinned)
        if not (os.readlink(f"/proc/self/fd/{pinned}") + "/").startswith(self._folders):
            raise OSError(errno.EACCES, "outside the workspace")
        return b"/proc/self/fd/%d" % pinned

    def _check_loopback(self, address: bytes) -> None:
        family, port = int.from_bytes(address[:2], "little"), int.from_bytes(address[2:4], "big")
        if family == socket.AF_UNSPEC:
            return
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if not (host.is_loopback or host.is_unspecified):
            raise OSError(errno.ENETUNREACH, "the sandbox has no network")
        if port not in self._ports:
            servers = set(servers_on(port))
            if not servers or not servers <= self._own_servers:
                raise OSError(errno.ECONNREFUSED, "not a server of this sandbox")


def _socket_of(thread: int, descriptor: int) -> socket.socket:
    with open(f"/proc/{thread}/status", "rb") as status:
        pid = next(int(line.split()[1]) for line in status if line.startswith(b"Tgid:"))
    process = os.pidfd_open(pid)
    try:
        copy = checked(libc.syscall(_PIDFD_GETFD, process, ctypes.c_int(descriptor), 0))
    finally:
        os.close(process)
    return socket.socket(fileno=copy)


def _memory(thread: int, address: int, length: int) -> bytes:
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), min(length & 0xFFFFFFFF, 128), address)


def servers_on(port: int) -> Iterator[int]:
    """The inodes of the sockets that listen on `port`. The kernel lists listeners first."""
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            next(rows)
            for row in map(str.split, rows):
                if row[3] != _TCP_LISTEN:
                    break
                if row[1].endswith(f":{port:04X}"):
                    yield int(row[9])
