"""Enforces the kernel sandbox's network rules on Linux.

Landlock can filter by port but not by address, and it lets a process connect to any unix socket,
such as Docker's or the SSH agent's. So a seccomp filter sends each `connect` and `listen` to a
broker outside the sandbox. The broker makes the call itself, with a copy of the address. If it let
the original call continue, another thread could change the address after the check.

A process can have only one broker, so this one also gets each `access(path, R_OK)`. Landlock lets
that call succeed for a file that it will not open, and git exits if this happens to a config file.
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


class _Architecture(NamedTuple):
    """Holds a CPU architecture's id in seccomp, and its system call numbers."""

    audit: int
    seccomp: int
    socket: int
    socketpair: int
    connect: int
    listen: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    access: int
    access_path: int
    """Which argument of `access` is the path. Arm has only `faccessat`, where it is the second."""


_ARCHITECTURES = {
    "x86_64": _Architecture(0xC000003E, 317, 41, 53, 42, 50, 44, 46, 307, 21, 0),
    "aarch64": _Architecture(0xC00000B7, 277, 198, 199, 203, 201, 206, 211, 269, 48, 1),
}
_IO_URING_SETUP, _PIDFD_GETFD, _X32_CALLS = 425, 438, 0x40000000
_NOTIF_RECV, _NOTIF_SEND = 0xC0502100, 0xC0182101
_SET_FILTER, _CONTINUE_CALL = 1, 1
# NEW_LISTENER, and WAIT_KILLABLE_RECV so that no signal restarts a call that the broker has begun.
_FILTER_FLAGS = 8 | 32
_LOAD, _AND, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL_WITH = 0x7FFF0000, 0x7FC00000, 0x50000
_SYSCALL_OFFSET, _ARCH_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_TCP_LISTEN = "0A"
_LONGEST_ADDRESS, _LONGEST_PATH = 128, 4096

_Program = list[tuple[int, int, int, int]]


def check_result(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def install_filter(monitor: socket.socket, *, network: bool) -> None:
    """Apply the seccomp filter to this process, and send its listener to the broker's process."""
    arch = _ARCHITECTURES[os.uname().machine]
    program = _build_filter(arch, network)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener = check_result(libc.syscall(arch.seccomp, _SET_FILTER, _FILTER_FLAGS, header))
    socket.send_fds(monitor, [b"!"], [listener])
    os.close(listener)


def _build_filter(arch: _Architecture, network: bool) -> _Program:
    """Build the BPF program. An instruction is (operation, skip if true, skip if false, value)."""

    def when(field: int, value: int, then: _Program, test: int = _IF_EQUAL) -> _Program:
        return [(_LOAD, 0, 0, field), (test, 0, len(then), value), *then]

    def argument(index: int) -> int:
        return _ARGUMENTS_OFFSET + 8 * index

    allow, notify = [(_RETURN, 0, 0, _ALLOW)], [(_RETURN, 0, 0, _NOTIFY)]
    deny = [(_RETURN, 0, 0, _FAIL_WITH | errno.EACCES)]
    unsupported = [(_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)]

    def of_type(kind: int, then: _Program) -> _Program:
        load_socket_type = [(_LOAD, 0, 0, argument(1)), (_AND, 0, 0, 0xF)]
        return [*load_socket_type, (_IF_EQUAL, 0, len(then), kind), *then]

    # A datagram can be sent without `connect`, so it would bypass the broker.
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
        *when(_SYSCALL_OFFSET, _X32_CALLS, unsupported, _IF_ANY_BIT),
        *when(_SYSCALL_OFFSET, _IO_URING_SETUP, unsupported),
        *when(_SYSCALL_OFFSET, arch.connect, notify),
        *when(_SYSCALL_OFFSET, arch.listen, notify),
        *when(_SYSCALL_OFFSET, arch.access, when(argument(arch.access_path + 1), os.R_OK, notify)),
        *when(_SYSCALL_OFFSET, arch.socket, new_socket),
        *when(_SYSCALL_OFFSET, arch.socketpair, unix),
        *when(_SYSCALL_OFFSET, arch.sendto, no_fast_open(3)),
        *when(_SYSCALL_OFFSET, arch.sendmsg, no_fast_open(2)),
        *when(_SYSCALL_OFFSET, arch.sendmmsg, no_fast_open(3)),
        *allow,
    ]
    return when(_ARCH_OFFSET, arch.audit, native) + unsupported


class Broker:
    """Lets the sandbox reach its own servers, the granted ports, and the network if granted."""

    def __init__(
        self,
        listener: int,
        network: bool,
        ports: Sequence[int],
        folders: Sequence[str],
        readable: Sequence[str],
    ) -> None:
        self._arch = _ARCHITECTURES[os.uname().machine]
        self._listener = listener
        self._readable = tuple(f"{os.path.realpath(path)}/" for path in readable)
        self._network = network
        self._ports = ports
        self._folders = tuple(f"{os.path.realpath(folder)}/" for folder in folders)
        self._own_servers: set[int] = set()
        self._own_names: set[bytes] = set()

    def handle_call(self) -> None:
        call = bytearray(80)
        with suppress(OSError):  # The calling process may have been interrupted.
            fcntl.ioctl(self._listener, _NOTIF_RECV, call)
            call_id, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", call)
            if number != self._arch.access:
                # A connect may block, so each call gets a thread.
                details = (call_id, thread, number, *arguments)
                threading.Thread(target=self._answer, args=details, daemon=True).start()
            elif self._is_hidden_git_config(thread, arguments[self._arch.access_path]):
                self._reply(call_id, errno.ENOENT)
            else:
                self._reply(call_id, 0, _CONTINUE_CALL)

    def _is_hidden_git_config(self, thread: int, address: int) -> bool:
        try:
            path = os.fsdecode(_read_memory(thread, address, _LONGEST_PATH).partition(b"\0")[0])
        except (OSError, OverflowError):
            return False
        if not (path.startswith("/") and path.endswith("gitconfig")):
            return False
        return not f"{os.path.realpath(path)}/".startswith(self._readable)

    def _answer(self, call_id: int, thread: int, number: int, descriptor: int, *rest: int) -> None:
        error_number = errno.EINVAL
        try:
            with _duplicate_socket(thread, descriptor) as sock:
                if number == self._arch.listen:
                    self._listen(sock, ctypes.c_int(rest[0]).value)
                else:
                    length = min(rest[1] & 0xFFFFFFFF, _LONGEST_ADDRESS)
                    self._connect(sock, thread, _read_memory(thread, rest[0], length))
            error_number = 0
        except OSError as error:
            error_number = error.errno or error_number
        finally:
            self._reply(call_id, error_number)

    def _reply(self, call_id: int, error_number: int, flags: int = 0) -> None:
        response = struct.pack("QqiI", call_id, 0, -error_number, flags)
        with suppress(OSError):
            fcntl.ioctl(self._listener, _NOTIF_SEND, response)

    def _listen(self, sock: socket.socket, backlog: int) -> None:
        self._own_servers.add(os.fstat(sock.fileno()).st_ino)
        if isinstance(abstract_name := sock.getsockname(), bytes):
            self._own_names.add(abstract_name)
        sock.listen(backlog)

    def _connect(self, sock: socket.socket, thread: int, address: bytes) -> None:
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


def _duplicate_socket(thread: int, descriptor: int) -> socket.socket:
    with open(f"/proc/{thread}/status", "rb") as status:
        pid = next(int(line.split()[1]) for line in status if line.startswith(b"Tgid:"))
    process = os.pidfd_open(pid)
    try:
        copy = check_result(libc.syscall(_PIDFD_GETFD, process, ctypes.c_int(descriptor), 0))
    finally:
        os.close(process)
    return socket.socket(fileno=copy)


def _read_memory(thread: int, address: int, length: int) -> bytes:
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), length, address)


def listening_sockets(port: int) -> Iterator[int]:
    """Yield the inodes of the TCP sockets that listen on `port`."""
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:
            next(rows)
            for row in map(str.split, rows):
                if row[3] != _TCP_LISTEN:
                    break  # The kernel lists listening sockets first.
                if row[1].endswith(f":{port:04X}"):
                    yield int(row[9])
