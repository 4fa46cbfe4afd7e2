"""Starts a supervisor under the kernel's rules, and guards it from outside them."""

import ctypes
import json
import os
import select
import shutil
import signal
import socket
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from gitteam.sandbox import supervisor
from gitteam.sandbox.network import namespaces, sockets

if TYPE_CHECKING:
    import nono_py
else:
    # Its native module alone: the package would load pydantic into every sandbox.
    import _nono_py as nono_py

_CAPABILITY_VERSION = 0x20080522
_SEATBELT_LOOPBACK = (
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)


def main(rules_file: str) -> None:
    with open(rules_file) as file:
        rules = json.load(file)
    os.unlink(rules_file)
    if rules["namespaces"]:
        namespaces.enter(private_network=not rules["network"])
        rules["network"] = True  # Whatever is left of it.
    supervisor.adopt_orphans()
    # A command can kill the supervisor. The guard sees its end of this pair close, and cleans up.
    guard_end, supervisor_end = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        guard_end.close()
        _confine(rules, supervisor_end)
        supervisor.main()
        os._exit(0)
    supervisor_end.close()
    try:
        _guard(rules, guard_end)
    finally:
        supervisor.send_signal(supervisor.freeze(), signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        shutil.rmtree(rules["scratch"], ignore_errors=True)


def _confine(rules: dict[str, Any], guard: socket.socket) -> None:
    allowed = nono_py.CapabilitySet()
    for key, mode in (("read", nono_py.AccessMode.READ), ("write", nono_py.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, rules[key]):
            (allowed.allow_path if os.path.isdir(path) else allowed.allow_file)(path, mode)
    if sys.platform == "darwin" and not rules["network"]:
        allowed.block_network()
        for rule in _SEATBELT_LOOPBACK:
            allowed.platform_rule(rule)
    nono_py.apply(allowed)
    if sys.platform == "linux":
        _drop_capabilities()
        sockets.hand_calls_to(guard, network=rules["network"])


def _drop_capabilities() -> None:
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    sockets.checked(sockets.libc.capset(header, (ctypes.c_uint32 * 6)()))


def _guard(rules: dict[str, Any], supervisor_end: socket.socket) -> None:
    """Returns when gitteam or the supervisor is gone."""
    if sys.platform != "linux":
        supervisor_end.recv(1)
        return
    _, passed, _, _ = socket.recv_fds(supervisor_end, 1, 1)
    if not passed:
        return
    broker = sockets.Broker(passed[0], rules["network"], rules["ports"], rules["sockets"])
    watched = select.poll()
    watched.register(0, select.POLLHUP)
    watched.register(supervisor_end, select.POLLHUP)
    watched.register(passed[0], select.POLLIN)
    while watched.poll() == [(passed[0], select.POLLIN)]:
        broker.take_call()
