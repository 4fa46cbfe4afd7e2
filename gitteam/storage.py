"""Reads, writes and locks files in ways that leave them intact after a kill or a power cut."""

import errno
import fcntl
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gitteam.errors import GitteamError

MAX_RECORD_BYTES = 100_000_000
_CHUNK_BYTES = 1 << 16


def sync_path(path: Path | str) -> None:
    """Force a file's content, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _sync(descriptor)
    finally:
        os.close(descriptor)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, fsync leaves the data in the drive's cache.
            with suppress(OSError):  # Not every file system can empty that cache.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot sync a folder.
            raise


def sync_file_system(folder: Path) -> None:
    """Force to disk all that was written on `folder`'s file system, by whichever program."""
    if sys.platform != "linux":
        os.sync()
        sync_path(folder)
        return
    import ctypes  # Board commands never need it.

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(descriptor)


def private_dir(path: Path) -> Path:
    """Create `path` and any missing parents, accessible only to this user."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_path(path.parent)
    return path


def write_file(path: Path | str, data: bytes, *, durable: bool) -> None:
    with open(path, "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            _sync(file.fileno())


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replace a file so that readers see the old content or the new, never a part.

    If `durable`, the new content is on disk when this returns.
    """
    folder = private_dir(path.parent)
    temporary = folder / f".{path.name}.{os.urandom(4).hex()}.tmp"
    try:
        write_file(temporary, data, durable=durable)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        sync_path(folder)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2).encode() + b"\n")


def append_record(path: Path, record: dict[str, Any], *, durable: bool = True) -> None:
    """Add one JSON line. A line that a kill or a full disk left unfinished is ended first."""
    private_dir(path.parent)
    with path.open("a+b") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        size = log.seek(0, os.SEEK_END)
        line = json.dumps(record).encode() + b"\n"
        if size > 0 and os.pread(log.fileno(), 1, size - 1) != b"\n":
            line = b"\n" + line
        log.write(line)
    if durable:
        sync_path(path)
    if size == 0:
        sync_path(path.parent)


def lines_of(path: Path, offset: int = 0) -> Iterator[tuple[bytes, int]]:
    """Yield each line after byte `offset` with its line end, if it has one, and the next offset.

    Of a line that is longer than any record, only the start and the line end are kept.
    """
    with suppress(FileNotFoundError), path.open("rb", buffering=_CHUNK_BYTES) as log:
        log.seek(offset)
        while line := log.readline(MAX_RECORD_BYTES):
            offset += len(line)
            if len(line) == MAX_RECORD_BYTES:
                rest, line = line[-1:], line[:100]
                while rest and not rest.endswith(b"\n"):
                    rest = log.readline(_CHUNK_BYTES)
                line, offset = line + rest[-1:], log.tell()
            yield line, offset
            if not line.endswith(b"\n"):  # What is appended next is the rest of this line.
                return


def check_version(found: object, supported: int, what: str) -> None:
    if not isinstance(found, int) or found > supported:
        raise GitteamError(
            f"{what} has format version {found}; this gitteam reads up to {supported}.",
            "Upgrade gitteam.",
        )


@contextmanager
def file_lock(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Lock a file until the block or process ends. Without `wait`, may raise BlockingIOError."""
    private_dir(path.parent)
    with path.open("ab") as lock:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(lock, kind | (0 if wait else fcntl.LOCK_NB))
        yield
