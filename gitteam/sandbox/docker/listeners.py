"""Sockets of gitteam's that listen on a container's loopback, for the config's `ports`.

The image may have no program that listens. So this machine's Python runs for a moment in a second
container on the same network, and hands the sockets over: they keep the network they were made in.
"""

import os
import socket
import sys
import tempfile
from collections.abc import Sequence

from docker.types import Mount

from gitteam.sandbox.docker.engine import Container, explained
from gitteam.sandbox.supervised import PYTHON

_NEEDED_BY_PYTHON = ("/usr", "/bin", "/lib", "/lib64", "/nix", os.path.realpath(sys.base_prefix))
_MOST_SOCKETS = 253
_HAND_OVER = """
import contextlib, socket, sys
ports = list(map(int, sys.argv[1:]))
made = [socket.create_server(("127.0.0.1", port)) for port in ports]
with contextlib.suppress(OSError):
    made += [socket.create_server(("::1", port), family=socket.AF_INET6) for port in ports]
door = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
door.connect("/gitteam/door")
socket.send_fds(door, [b"!"], [each.fileno() for each in made])
"""


def listen_inside(container: Container, ports: Sequence[int]) -> list[socket.socket]:
    with (
        explained(
            "`ports` cannot be granted to a container here",
            "That takes an engine on this Linux kernel. With Docker Desktop, "
            "set network = true and use host.docker.internal.",
        ),
        tempfile.TemporaryDirectory(prefix="gitteam-", dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as door,
    ):
        door.bind(f"{folder}/door")
        door.setblocking(False)
        host = filter(os.path.exists, set(_NEEDED_BY_PYTHON))
        mounts = [Mount(path, path, "bind", read_only=True) for path in host]
        mounts.append(Mount("/gitteam", folder, "bind"))
        helper = Container(container.engine, container.image, mounts, f"container:{container.name}")
        helper.run_once('exec "$@"', *PYTHON, "-c", _HAND_OVER, *map(str, set(ports)))
        return [socket.socket(fileno=each) for each in socket.recv_fds(door, 1, _MOST_SOCKETS)[1]]
