"""Opens listening sockets on a container's loopback, for `ports` and the proxy.

The image may have no program that can listen. So the host's Python runs briefly in a second
container on the same network, and passes the sockets to gitteam. They stay in that network.
"""

import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from docker.types import Mount

from gitteam.sandbox.docker.engine import ENGINE_ERRORS, Container
from gitteam.sandbox.supervised import PYTHON

_NEEDED_BY_PYTHON = ("/usr", "/bin", "/lib", "/lib64", "/nix", os.path.realpath(sys.base_prefix))
_SCM_MAX_FD = 253
_SEND_LISTENERS = """
import contextlib, socket, sys
ports = list(map(int, sys.argv[1:]))
servers = [socket.create_server(("127.0.0.1", port)) for port in ports]
with contextlib.suppress(OSError):
    servers += [socket.create_server(("::1", port), family=socket.AF_INET6) for port in ports]
sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
sender.connect("/gitteam/receiver")
socket.send_fds(sender, [b"!"], [each.fileno() for each in servers])
"""


def listen_inside(container: Container, ports: Sequence[int]) -> list[socket.socket]:
    """Return no socket if the engine does not run on this kernel."""
    if sys.platform != "linux":
        return []
    with (
        suppress(*ENGINE_ERRORS),
        tempfile.TemporaryDirectory(prefix="gitteam-", dir="/tmp") as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver,
    ):
        receiver.bind(f"{folder}/receiver")
        receiver.setblocking(False)
        host_paths = filter(os.path.exists, set(_NEEDED_BY_PYTHON))
        mounts = [Mount(path, path, "bind", read_only=True) for path in host_paths]
        mounts.append(Mount("/gitteam", folder, "bind"))
        helper = replace(container, mounts=mounts, network=f"container:{container.name}", unset=())
        helper.run_once('exec "$@"', *PYTHON, "-c", _SEND_LISTENERS, *map(str, set(ports)))
        _, descriptors, _, _ = socket.recv_fds(receiver, 1, _SCM_MAX_FD)
        return [socket.socket(fileno=descriptor) for descriptor in descriptors]
    return []
