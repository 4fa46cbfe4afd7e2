"""A loopback of its own for the kernel sandbox, on a Linux that lets users make namespaces.

Run as a program, it tells by its exit code whether this Linux does.
"""

import ctypes
import fcntl
import os
import socket
import struct

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_FLAGS, _UP = 0x8914, 1
NOBODY = 65534
"""Who root is in a sandbox. PostgreSQL, for one, refuses to run as root."""


def enter(*, private_network: bool) -> None:
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(_NEW_USER | _NEW_NETWORK * private_network) != 0:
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
            fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


if __name__ == "__main__":
    enter(private_network=True)
