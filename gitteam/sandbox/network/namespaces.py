"""Gives the kernel sandbox its own loopback and shared memory, where Linux allows namespaces.

Run as a script, it exits with 0 if it got a loopback, and prints whether it got shared memory.
"""

import ctypes
import fcntl
import os
import socket
import struct

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_CLONE_NEWNS, _CLONE_NEWIPC = 0x20000, 0x8000000
_NO_SETUID_OR_DEVICES = 2 | 4
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
NOBODY = 65534
"""Root gets this id in a sandbox, because programs such as PostgreSQL refuse to run as root."""


def enter(*, private_network: bool) -> None:
    uid, gid = os.getuid(), os.getgid()
    flags = (_CLONE_NEWUSER | _CLONE_NEWNET) if private_network else _CLONE_NEWUSER
    if ctypes.CDLL(None).unshare(flags) != 0:
        raise OSError("no user namespaces")
    for name, content in {
        "setgroups": "deny",
        "uid_map": f"{uid or NOBODY} {uid} 1",
        "gid_map": f"{gid or NOBODY} {gid} 1",
    }.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(content)
    if private_network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def make_shared_memory_private() -> bool:
    """Call this after `enter`. It fails in a container that allows namespaces but no mounts."""
    libc = ctypes.CDLL(None)
    if libc.unshare(_CLONE_NEWNS | _CLONE_NEWIPC) != 0:
        return False
    return bool(libc.mount(b"tmpfs", b"/dev/shm", b"tmpfs", _NO_SETUID_OR_DEVICES, None) == 0)


if __name__ == "__main__":
    enter(private_network=True)
    print(make_shared_memory_private())
