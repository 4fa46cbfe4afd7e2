"""Reads and writes a folder that an agent can change at any moment, without ever leaving it.

Each part of a path is opened relative to its parent, and never through a link. This module follows
links itself, so an agent cannot swap one in between a check and a use.
"""

import errno
import os
import posixpath
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import IO

from gitteam.errors import MACHINE_ERRNOS
from gitteam.workspace.base import PathRefused

MAX_FILE_BYTES = 64 << 20
MAX_LINKS = 40
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE_FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK
_PROBLEMS = {
    errno.ENOENT: "does not exist",
    errno.EISDIR: "is a folder. List it with Glob",
    errno.ENOTDIR: "has a file where a folder should be",
    errno.ENXIO: "is not a regular file",
}


class Tree:
    def __init__(self, folder: Path, root: Path | None = None) -> None:
        """Commands see `folder` at `root`, so their absolute paths and links start with that."""
        self._folder = folder
        self._root = root or folder

    def resolve(self, path: str) -> str:
        """Return `path` relative to the root, without links or `..`. It need not exist."""
        resolved: list[str] = []
        remaining = self._split(path, path)
        links = 0
        while remaining:
            part = remaining.pop(0)
            if part.casefold() == ".git":
                raise PathRefused(f"{path} is inside .git.", "gitteam makes the commits.")
            if part == "..":
                if not resolved:
                    raise self._outside_error(path)
                resolved.pop()
            elif (target := self._read_link(resolved, part)) is None:
                resolved.append(part)
            else:
                links += 1
                if links > MAX_LINKS:
                    raise PathRefused(f"{path} is a link to itself.")
                resolved = [] if os.path.isabs(target) else resolved
                remaining = self._split(target, path) + remaining
        return "/".join(resolved) or "."

    def read(self, path: str) -> bytes:
        with _as_path_refused(path), self._open_file(path, os.O_RDONLY, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise PathRefused(
                    f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB.",
                    "Look at a part of it with Grep or Bash.",
                )
            return file.read(MAX_FILE_BYTES)

    def read_if_there(self, path: str) -> bytes:
        try:
            return self.read(path)
        except PathRefused:
            return b""

    def read_each(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        """Yield each file that exists. Its content is None unless it is a small, regular file."""
        for folder, group in groupby(names, posixpath.dirname):
            with suppress(OSError), self._open_folder(PurePosixPath(folder).parts) as parent:
                for name in group:
                    with suppress(FileNotFoundError):
                        yield name, _regular_content(posixpath.basename(name), parent)

    def write(self, path: str, data: bytes) -> None:
        """Create or overwrite a file. An existing file keeps its mode."""
        with _as_path_refused(path), self._open_file(path, os.O_WRONLY | os.O_CREAT, "wb") as file:
            # The file grows first, so that a full disk leaves its old content whole.
            old_size = os.fstat(file.fileno()).st_size
            _append_or_undo(file.fileno(), data[old_size:], old_size)
            file.seek(0)
            file.write(data[:old_size])
            file.truncate(len(data))

    def replace(self, name: str, data: bytes, mode: int = 0o666, modified_ns: int = 0) -> None:
        """Put a new file in the place of whatever is at `name`."""
        self.remove(name)
        *folders, last = PurePosixPath(name).parts
        with _as_path_refused(name), self._open_folder(folders, create=True) as parent:
            descriptor = os.open(last, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        with open(descriptor, "wb") as file:
            file.write(data)
            if modified_ns:
                file.flush()
                os.utime(descriptor, ns=(modified_ns, modified_ns))

    def remove(self, name: str) -> None:
        """Remove whatever is at `name`. If that is a link, its target stays."""
        *folders, last = PurePosixPath(name).parts
        with suppress(FileNotFoundError, NotADirectoryError), self._open_folder(folders) as parent:
            if stat.S_ISDIR(os.lstat(last, dir_fd=parent).st_mode):
                _remove_folder(last, parent)
            else:
                os.unlink(last, dir_fd=parent)

    def rename(self, name: str, new_name: str) -> None:
        """Give a file another name in the same folder, replacing what has that name."""
        *folders, last = PurePosixPath(name).parts
        with _as_path_refused(name), self._open_folder(folders) as parent:
            os.replace(last, posixpath.basename(new_name), src_dir_fd=parent, dst_dir_fd=parent)

    def make_folder(self, name: str) -> None:
        with _as_path_refused(name), self._open_folder(PurePosixPath(name).parts, create=True):
            pass

    def link(self, name: str, target: Path | str) -> None:
        self.remove(name)
        *folders, last = PurePosixPath(name).parts
        with _as_path_refused(name), self._open_folder(folders, create=True) as parent:
            os.symlink(target, last, dir_fd=parent)

    def lstat(self, name: str) -> os.stat_result | None:
        """Return None if `name` does not exist, or if one of its parent folders is a link."""
        *folders, last = PurePosixPath(name).parts or (".",)
        with suppress(OSError), self._open_folder(folders) as parent:
            return os.lstat(last, dir_fd=parent)
        return None

    def link_target(self, name: str) -> str | None:
        """Return where a link points, without following it. None means that it is no link."""
        *folders, last = PurePosixPath(name).parts
        return self._read_link(folders, last)

    def is_folder(self, name: str) -> bool:
        found = self.lstat(name)
        return found is not None and stat.S_ISDIR(found.st_mode)

    def _split(self, path: str, requested: str) -> list[str]:
        pure = PurePosixPath(path)
        if "\0" in path or (pure.is_absolute() and not pure.is_relative_to(self._root)):
            raise self._outside_error(requested)
        return list((pure.relative_to(self._root) if pure.is_absolute() else pure).parts)

    def _outside_error(self, path: str) -> PathRefused:
        return PathRefused(f"{path} leads outside the workspace.", f"Stay under {self._root}.")

    def _read_link(self, folders: list[str], name: str) -> str | None:
        with suppress(OSError), self._open_folder(folders) as parent:
            return os.readlink(name, dir_fd=parent)
        return None

    @contextmanager
    def _open_folder(self, folders: Iterable[str], *, create: bool = False) -> Iterator[int]:
        descriptor = os.open(self._folder, _FOLDER_FLAGS)
        try:
            for name in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                parent, descriptor = descriptor, os.open(name, _FOLDER_FLAGS, dir_fd=descriptor)
                os.close(parent)
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def _open_file(self, path: str, flags: int, mode: str) -> Iterator[IO[bytes]]:
        *folders, last = self.resolve(path).split("/")
        with self._open_folder(folders, create=bool(flags & os.O_CREAT)) as parent:
            descriptor = os.open(last, flags | _FILE_FLAGS, 0o666, dir_fd=parent)
        # Given as an opener, the descriptor is closed even if `open` refuses it as a folder.
        with open(last, mode, opener=lambda *_: descriptor) as file:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise OSError(errno.ENXIO, "")
            yield file


def is_within(name: str, *folders: str) -> bool:
    """Tell whether `name` is one of the folders or inside one. "" and "." stand for the root."""
    stems = (folder.rstrip("/") for folder in folders)
    return any(stem in ("", ".") or f"{name}/".startswith(f"{stem}/") for stem in stems)


def _regular_content(name: str, parent: int) -> bytes | None:
    status = os.lstat(name, dir_fd=parent)
    if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
        return None
    with suppress(OSError), open(os.open(name, _FILE_FLAGS, dir_fd=parent), "rb") as file:
        return file.read(status.st_size)
    return None


def _append_or_undo(descriptor: int, data: bytes, size: int) -> None:
    try:
        with open(descriptor, "ab", closefd=False) as file:
            file.write(data)
    except OSError:
        os.ftruncate(descriptor, size)
        raise


def _remove_folder(name: str, parent: int) -> None:
    try:
        shutil.rmtree(name, dir_fd=parent)
    except PermissionError:
        # Go's module cache, for one, is read-only.
        os.chmod(name, 0o700, dir_fd=parent)
        for _, folders, _, descriptor in os.fwalk(name, dir_fd=parent):
            for folder in folders:
                if stat.S_ISDIR(os.lstat(folder, dir_fd=descriptor).st_mode):
                    os.chmod(folder, 0o700, dir_fd=descriptor)
        shutil.rmtree(name, dir_fd=parent)


@contextmanager
def _as_path_refused(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in MACHINE_ERRNOS:
            raise
        problem = _PROBLEMS.get(error.errno or 0, f"cannot be opened: {error.strerror}")
        raise PathRefused(f"{path} {problem}.") from None
    except UnicodeEncodeError:
        raise PathRefused(f"{path!r} is not a valid file name.") from None
