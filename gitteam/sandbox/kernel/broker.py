"""Answers, from outside the sandbox, the system calls that the seccomp filter passes on.

The broker makes such a call itself, with a copy of its arguments. If it let the original call
continue, another thread could change them after the check.

It also gets each `access(path, R_OK)`. Landlock lets that call succeed for a file that it will not
open, and git exits if this happens to a config file.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from gitteam.sandbox.kernel.metadata import MetadataCalls, calls_by_number
from gitteam.sandbox.kernel.sockets import SocketCalls
from gitteam.sandbox.kernel.syscalls import (
    ARCHITECTURES,
    duplicate_descriptor,
    read_memory,
    read_string,
)

_NOTIF_RECV, _NOTIF_SEND = 0xC0502100, 0xC0182101
_CONTINUE_CALL = 1
_NOTIF_SET_FLAGS, _WAKE_ON_SAME_CPU = 0x40082104, 1
_LONGEST_ADDRESS = 128


class Broker:
    def __init__(
        self, listener: int, sockets: SocketCalls, metadata: MetadataCalls, readable: Sequence[str]
    ) -> None:
        self._arch = ARCHITECTURES[os.uname().machine]
        self._listener = listener
        self._readable = tuple(f"{os.path.realpath(path)}/" for path in readable)
        self._sockets, self._metadata = sockets, metadata
        self._metadata_calls = calls_by_number()
        with suppress(OSError):  # It makes each call quicker, from Linux 6.6 on.
            fcntl.ioctl(listener, _NOTIF_SET_FLAGS, _WAKE_ON_SAME_CPU)

    def handle_call(self) -> None:
        call = bytearray(80)
        with suppress(OSError):  # The calling process may have been interrupted.
            fcntl.ioctl(self._listener, _NOTIF_RECV, call)
            call_id, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", call)
            if change := self._metadata_calls.get(number):
                self._answer(call_id, partial(self._metadata.change, thread, change, arguments))
            elif number == self._arch.ioctl:
                self._answer(call_id, partial(self._metadata.chattr, thread, arguments))
            elif number != self._arch.access:
                # A connect may block, so each call gets a thread.
                details = (call_id, partial(self._use_socket, thread, number, *arguments))
                threading.Thread(target=self._answer, args=details, daemon=True).start()
            elif self._is_hidden_git_config(thread, arguments[self._arch.access_path]):
                self._reply(call_id, errno.ENOENT)
            else:
                self._reply(call_id, 0, _CONTINUE_CALL)

    def _is_hidden_git_config(self, thread: int, address: int) -> bool:
        try:
            path = os.fsdecode(read_string(thread, address))
        except OSError:
            return False
        if not (path.startswith("/") and path.endswith("gitconfig")):
            return False
        return not f"{os.path.realpath(path)}/".startswith(self._readable)

    def _use_socket(self, thread: int, number: int, descriptor: int, *rest: int) -> None:
        with socket.socket(fileno=duplicate_descriptor(thread, descriptor)) as sock:
            if number == self._arch.listen:
                self._sockets.listen(sock, ctypes.c_int(rest[0]).value)
            else:
                length = min(rest[1] & 0xFFFFFFFF, _LONGEST_ADDRESS)
                self._sockets.connect(sock, thread, read_memory(thread, rest[0], length))

    def _answer(self, call_id: int, make_call: Callable[[], None]) -> None:
        error_number = errno.EINVAL
        try:
            make_call()
            error_number = 0
        except OSError as error:
            error_number = error.errno or error_number
        finally:
            self._reply(call_id, error_number)

    def _reply(self, call_id: int, error_number: int, flags: int = 0) -> None:
        response = struct.pack("QqiI", call_id, 0, -error_number, flags)
        with suppress(OSError):
            fcntl.ioctl(self._listener, _NOTIF_SEND, response)
