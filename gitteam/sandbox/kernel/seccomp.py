"""Builds the seccomp filter, which refuses some system calls and sends others to the broker."""

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterable

from gitteam.sandbox.kernel.metadata import CHATTR_IOCTLS, calls_by_number
from gitteam.sandbox.kernel.syscalls import ARCHITECTURES, Architecture, check_result, libc

_IO_URING_SETUP = 425
# Calls from this number on (Linux 6.13) include new ways to set attributes, and programs fall back
# to older calls. The calls of the x32 ABI have higher numbers too.
_FIRST_UNSUPPORTED_CALL = 463
# These change a file through a read-only descriptor: its generation number (two requests),
# fs-verity, encryption, a Btrfs subvolume's flags, and FAT attributes.
_REFUSED_IOCTLS = (0x40087602, 0x40086604, 0x40806685, 0x800C6613, 0x4008941A, 0x40047211)
_SET_FILTER = 1
# NEW_LISTENER, and WAIT_KILLABLE_RECV so that no signal restarts a call that the broker has begun.
_FILTER_FLAGS = 8 | 32
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW, _NOTIFY, _FAIL_WITH = 0x7FFF0000, 0x7FC00000, 0x50000
_SYSCALL_OFFSET, _ARCH_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16

_Program = list[tuple[int, int, int, int]]


def install_filter(monitor: socket.socket, *, network: bool) -> None:
    """Apply the seccomp filter to this process, and send its listener to the broker's process."""
    arch = ARCHITECTURES[os.uname().machine]
    program = _build_filter(arch, network)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    listener = check_result(libc.syscall(arch.seccomp, _SET_FILTER, _FILTER_FLAGS, header))
    socket.send_fds(monitor, [b"!"], [listener])
    os.close(listener)


def _build_filter(arch: Architecture, network: bool) -> _Program:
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

    def when_any(field: int, values: Iterable[int], then: _Program) -> _Program:
        return [step for value in values for step in when(field, value, then)]

    ioctl = [
        *when_any(argument(1), CHATTR_IOCTLS, notify),
        *when_any(argument(1), _REFUSED_IOCTLS, deny),
    ]
    native = [
        *when(_SYSCALL_OFFSET, _FIRST_UNSUPPORTED_CALL, unsupported, _IF_AT_LEAST),
        *when_any(_SYSCALL_OFFSET, calls_by_number(), notify),
        *when(_SYSCALL_OFFSET, arch.ioctl, ioctl),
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
