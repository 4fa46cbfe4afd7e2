"""Lets the kernel sandbox change the mode, owner, times and attributes of its own files only.

Landlock does not restrict these calls. The broker opens the file that the caller named, asks the
kernel where that file is, and makes the change through its own descriptor. So no link and no race
can turn the call towards another file.
"""

import ctypes
import errno
import fcntl
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gitteam.sandbox.kernel.syscalls import (
    check_result,
    duplicate_descriptor,
    libc,
    read_memory,
    read_string,
)

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_LARGEST_ATTRIBUTE = 1 << 16
_OWN_PROCESS = re.compile(rb"^/+(proc/+(thread-)?self|dev(?=/+fd/))(?=/)")
_IN_NO_FOLDER = ("pipe:", "socket:", "/memfd:")

CHATTR_IOCTLS = {0x40086602: 4, 0x401C5820: 28}
"""This maps FS_IOC_SETFLAGS and FS_IOC_FSSETXATTR to the size of their argument."""

_Arguments = dict[str, int]


def _set_mode(file: bytes, thread: int, given: _Arguments) -> None:
    os.chmod(file, given["mode"] & 0o7777)


def _set_owner(file: bytes, thread: int, given: _Arguments) -> None:
    check_result(libc.chown(file, ctypes.c_uint(given["user"]), ctypes.c_uint(given["group"])))


def _set_times(file: bytes, thread: int, given: _Arguments) -> None:
    def times(name: str, size: int) -> bytes | None:
        return _read_exactly(thread, given[name], size) if given[name] else None

    if "timespecs" in given:
        check_result(libc.utimensat(_AT_FDCWD, file, times("timespecs", 32), 0))
    elif "timevals" in given:
        check_result(libc.utimes(file, times("timevals", 32)))
    else:
        check_result(libc.utime(file, times("seconds", 16)))


def _set_attribute(file: bytes, thread: int, given: _Arguments) -> None:
    if given["size"] > _LARGEST_ATTRIBUTE:
        raise OSError(errno.E2BIG, "the value is too large")
    value = _read_exactly(thread, given["value"], given["size"])
    os.setxattr(file, read_string(thread, given["name"]), value, ctypes.c_int(given["how"]).value)


def _remove_attribute(file: bytes, thread: int, given: _Arguments) -> None:
    os.removexattr(file, read_string(thread, given["name"]))


class MetadataCall(NamedTuple):
    x86_64: int
    aarch64: int | None
    arguments: str
    """A `path` is followed if it ends in a symbolic link, and a `link` is not."""
    change: Callable[[bytes, int, _Arguments], None]


_CALLS = {
    "chmod": MetadataCall(90, None, "path mode", _set_mode),
    "fchmod": MetadataCall(91, 52, "descriptor mode", _set_mode),
    "fchmodat": MetadataCall(268, 53, "descriptor path mode", _set_mode),
    "fchmodat2": MetadataCall(452, 452, "descriptor path mode flags", _set_mode),
    "chown": MetadataCall(92, None, "path user group", _set_owner),
    "fchown": MetadataCall(93, 55, "descriptor user group", _set_owner),
    "lchown": MetadataCall(94, None, "link user group", _set_owner),
    "fchownat": MetadataCall(260, 54, "descriptor path user group flags", _set_owner),
    "utime": MetadataCall(132, None, "path seconds", _set_times),
    "utimes": MetadataCall(235, None, "path timevals", _set_times),
    "futimesat": MetadataCall(261, None, "descriptor path timevals", _set_times),
    "utimensat": MetadataCall(280, 88, "descriptor path timespecs flags", _set_times),
    "setxattr": MetadataCall(188, 5, "path name value size how", _set_attribute),
    "lsetxattr": MetadataCall(189, 6, "link name value size how", _set_attribute),
    "fsetxattr": MetadataCall(190, 7, "descriptor name value size how", _set_attribute),
    "removexattr": MetadataCall(197, 14, "path name", _remove_attribute),
    "lremovexattr": MetadataCall(198, 15, "link name", _remove_attribute),
    "fremovexattr": MetadataCall(199, 16, "descriptor name", _remove_attribute),
}


def calls_by_number() -> dict[int, MetadataCall]:
    machine = os.uname().machine
    return {number: call for call in _CALLS.values() if (number := getattr(call, machine))}


class MetadataCalls:
    """Makes these calls for a `thread` in the sandbox, if the file is under one of `folders`."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = tuple(f"{os.path.realpath(folder)}/" for folder in folders)

    def change(self, thread: int, call: MetadataCall, arguments: Sequence[int]) -> None:
        given = dict(zip(call.arguments.split(), arguments, strict=False))
        descriptor = _open_named_file(thread, given)
        try:
            file = b"/proc/self/fd/%d" % descriptor
            if call.change is _set_times and os.readlink(file) == b"/dev/null":
                return  # Scripts touch their log file, which may be this one.
            self._check_location(descriptor)
            call.change(file, thread, given)
        finally:
            os.close(descriptor)

    def chattr(self, thread: int, arguments: Sequence[int]) -> None:
        request = arguments[1] & 0xFFFFFFFF
        value = _read_exactly(thread, arguments[2], CHATTR_IOCTLS[request])
        descriptor = duplicate_descriptor(thread, arguments[0])
        try:
            self._check_location(descriptor)
            fcntl.ioctl(descriptor, request, value)
        finally:
            os.close(descriptor)

    def _check_location(self, descriptor: int) -> None:
        location = os.readlink(f"/proc/self/fd/{descriptor}") + "/"
        if not location.startswith(self._folders + _IN_NO_FOLDER):
            raise OSError(errno.EACCES, "outside the workspace")


def _open_named_file(thread: int, given: _Arguments) -> int:
    """Find the file as the thread would, and return a descriptor that only names it."""
    flags = given.get("flags", 0) & 0xFFFFFFFF
    if flags & ~(_AT_SYMLINK_NOFOLLOW | _AT_EMPTY_PATH):
        raise OSError(errno.EINVAL, "unknown flags")
    process = b"/proc/%d" % thread
    descriptor = ctypes.c_int(given.get("descriptor", _AT_FDCWD)).value
    start = process + (b"/cwd" if descriptor == _AT_FDCWD else b"/fd/%d" % descriptor)
    address = given.get("path") or given.get("link")
    path = read_string(thread, address) if address else b""
    if not path:
        names_descriptor = not address and descriptor != _AT_FDCWD
        if not (names_descriptor or flags & _AT_EMPTY_PATH):
            raise OSError(errno.ENOENT, "no path")
        return os.open(start, os.O_PATH)
    # To the broker, /proc/self is the broker. glibc's `lchmod` names files that way.
    path = os.path.join(start, _OWN_PROCESS.sub(process, path))
    follows = "path" in given and not flags & _AT_SYMLINK_NOFOLLOW
    return os.open(path, os.O_PATH if follows else os.O_PATH | os.O_NOFOLLOW)


def _read_exactly(thread: int, address: int, length: int) -> bytes:
    data = read_memory(thread, address, length)
    if len(data) < length:
        raise OSError(errno.EFAULT, "the argument ends outside the caller's memory")
    return data
