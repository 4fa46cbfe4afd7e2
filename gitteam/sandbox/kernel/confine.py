"""Starts the kernel sandbox by forking into two processes.

The child applies the rules and becomes the supervisor. The parent, the monitor, stays outside the
rules: it makes some system calls on the sandbox's behalf, and cleans up at the end.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from gitteam.sandbox import supervisor
from gitteam.sandbox.kernel.broker import Broker
from gitteam.sandbox.kernel.metadata import MetadataCalls
from gitteam.sandbox.kernel.seccomp import install_filter
from gitteam.sandbox.kernel.sockets import ProxyRoute, SocketCalls
from gitteam.sandbox.kernel.syscalls import check_result, libc
from gitteam.sandbox.network import namespaces

if TYPE_CHECKING:
    import nono_py
else:
    # Only the native module is imported, because the package would load pydantic.
    import _nono_py as nono_py

_CAPABILITY_VERSION = 0x20080522
_CAP_SYS_PTRACE = 1 << 19
# The effective, permitted and inheritable sets of capabilities 0 to 31, then those of the rest.
_Capabilities = ctypes.c_uint32 * 6


def main(rules_file: str) -> None:
    with open(rules_file) as file:
        rules = json.load(file)
    os.unlink(rules_file)
    if rules["namespaces"]:
        namespaces.enter(private_network=not rules["network"])
        rules["network"] = True  # The namespace now decides what can be reached.
    if rules["private_shm"] and not namespaces.make_shared_memory_private():
        raise OSError("/dev/shm cannot be mounted")
    supervisor.become_subreaper()
    # A command can kill the supervisor. The monitor then sees this socket close, and cleans up.
    monitor_end, supervisor_end = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        monitor_end.close()
        _confine(rules, supervisor_end)
        supervisor.main(["/dev/shm"] if rules["private_shm"] else [])
        os._exit(0)
    supervisor_end.close()
    try:
        with _only_the_right_to_trace():
            _monitor(rules, monitor_end)
    finally:
        supervisor.send_signal(supervisor.stop_descendants(), signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        shutil.rmtree(rules["scratch"], ignore_errors=True)


def _confine(rules: dict[str, Any], monitor: socket.socket) -> None:
    allowed = nono_py.CapabilitySet()
    for key, mode in (("read", nono_py.AccessMode.READ), ("write", nono_py.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, rules[key]):
            allow = allowed.allow_path if os.path.isdir(path) else allowed.allow_file
            allow(path, mode)
    nono_py.apply(allowed)
    check_result(libc.capset(_capability_header(), _Capabilities()))
    install_filter(monitor, network=rules["network"])


@contextmanager
def _only_the_right_to_trace() -> Iterator[None]:
    """Give up other capabilities for a while, so that the broker does not lend them to a caller."""
    held = _Capabilities()
    check_result(libc.capget(_capability_header(), held))
    reduced = _Capabilities(held[0] & _CAP_SYS_PTRACE, held[1], held[2], 0, held[4], held[5])
    check_result(libc.capset(_capability_header(), reduced))
    try:
        yield
    finally:
        libc.capset(_capability_header(), held)


def _capability_header() -> "ctypes.Array[ctypes.c_uint32]":
    return (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)


def _monitor(rules: dict[str, Any], connection: socket.socket) -> None:
    """Answer the sandbox's system calls until gitteam or the supervisor exits."""
    _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    if not descriptors:
        return
    listener = descriptors[0]
    readable = [*rules["read"], *rules["write"]]
    proxy = ProxyRoute(*rules["proxy"])
    sockets = SocketCalls(rules["network"], rules["ports"], rules["sockets"], proxy)
    broker = Broker(listener, sockets, MetadataCalls(rules["own"]), readable)
    poller = select.poll()
    poller.register(0, select.POLLHUP)  # Standard input is gitteam's control socket.
    poller.register(connection, select.POLLHUP)
    poller.register(listener, select.POLLIN)
    while poller.poll() == [(listener, select.POLLIN)]:
        broker.handle_call()
