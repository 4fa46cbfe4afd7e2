"""Holds system call numbers, and reads the arguments of a call that another process makes."""

import ctypes
import errno
import os
from typing import NamedTuple

libc = ctypes.CDLL(None, use_errno=True)


class Architecture(NamedTuple):
    """Holds a CPU architecture's id in seccomp, and its system call numbers."""

    audit: int
    seccomp: int
    ioctl: int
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


ARCHITECTURES = {
    "x86_64": Architecture(0xC000003E, 317, 16, 41, 53, 42, 50, 44, 46, 307, 21, 0),
    "aarch64": Architecture(0xC00000B7, 277, 29, 198, 199, 203, 201, 206, 211, 269, 48, 1),
}
_PIDFD_GETFD = 438
_LONGEST_PATH = 4096


def check_result(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def duplicate_descriptor(thread: int, descriptor: int) -> int:
    with open(f"/proc/{thread}/status", "rb") as status:
        pid = next(int(line.split()[1]) for line in status if line.startswith(b"Tgid:"))
    process = os.pidfd_open(pid)
    try:
        return check_result(libc.syscall(_PIDFD_GETFD, process, ctypes.c_int(descriptor), 0))
    finally:
        os.close(process)


def read_memory(thread: int, address: int, length: int) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, length, address)
    except OverflowError:
        raise OSError(errno.EFAULT, "no such address") from None
    finally:
        os.close(memory)


def read_string(thread: int, address: int) -> bytes:
    text, end, _ = read_memory(thread, address, _LONGEST_PATH).partition(b"\0")
    if not end:
        raise OSError(errno.ENAMETOOLONG, "the string does not end")
    return text
