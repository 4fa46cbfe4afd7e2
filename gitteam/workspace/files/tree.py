"""A folder that an agent can change at any moment, read and written without ever leaving it.

Each step of a path is opened from the one before it, and never through a link. Links are followed
here instead, so there is no moment between a check and a use in which one can be swapped in.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gitteam.workspace.base import PathRefused

LARGEST_FILE = 64 << 20
_MOST_LINKS = 40
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_NOFOLLOW | os.O_NONBLOCK
_PROBLEMS = {
    errno.ENOENT: "does not exist",
    errno.EISDIR: "is a folder. List it with Glob",
    errno.ENOTDIR: "has a file where a folder should be",
    errno.ENXIO: "is not a regular file",
}


@dataclass(frozen=True)
class Tree:
    folder: Path
    root: Path
    """Where commands see the folder, and so what absolute paths and links start with."""

    def resolve(self, path: str) -> str:
        """`path` from the root, with no link or `..` left in it. It need not exist."""
        done: list[str] = []
        ahead = self._steps(path, path)
        links = 0
        while ahead:
            step = ahead.pop(0)
            if step.casefold() == ".git":
                raise PathRefused(f"{path} is inside .git.", "gitteam makes the commits.")
            if step == "..":
                if not done:
                    raise self._outside(path)
                done.pop()
            elif (target := self._link([*done, step])) is None:
                done.append(step)
            elif (links := links + 1) > _MOST_LINKS:
                raise PathRefused(f"{path} is a link to itself.")
            else:
                done = [] if os.path.isabs(target) else done
                ahead = self._steps(target, path) + ahead
        return "/".join(done) or "."

    def read(self, path: str) -> bytes:
        with _explained(path), self._open(path, os.O_RDONLY) as descriptor:
            if os.fstat(descriptor).st_size > LARGEST_FILE:
                raise PathRefused(
                    f"{path} is larger than {LARGEST_FILE >> 20} MiB.",
                    "Look at a part of it with Grep or Bash.",
                )
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(LARGEST_FILE)

    def read_if_there(self, path: str) -> bytes:
        try:
            return self.read(path)
        except PathRefused:
            return b""

    def write(self, path: str, data: bytes) -> None:
        """A file that exists keeps its mode."""
        with (
            _explained(path),
            self._open(path, os.O_WRONLY | os.O_CREAT) as descriptor,
            open(descriptor, "wb", closefd=False) as file,
        ):
            file.write(data)
            file.truncate()

    def replace(self, name: str, data: bytes, mode: int = 0o666) -> None:
        """Put a new file in the place of whatever is at `name`."""
        self.remove(name)
        *folders, last = PurePosixPath(name).parts
        with _explained(name), self._inside(folders, create=True) as parent:
            descriptor = os.open(last, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        with open(descriptor, "wb") as file:
            file.write(data)

    def remove(self, name: str) -> None:
        """Remove whatever is at `name`: a link itself, never what it leads to."""
        *folders, last = PurePosixPath(name).parts
        with suppress(FileNotFoundError, NotADirectoryError), self._inside(folders) as parent:
            if stat.S_ISDIR(os.lstat(last, dir_fd=parent).st_mode):
                _remove_folder(last, parent)
            else:
                os.unlink(last, dir_fd=parent)

    def make_folder(self, name: str) -> None:
        with _explained(name), self._inside(list(PurePosixPath(name).parts), create=True):
            pass

    def link(self, name: str, target: Path) -> None:
        self.remove(name)
        *folders, last = PurePosixPath(name).parts
        with _explained(name), self._inside(folders, create=True) as parent:
            os.symlink(target, last, dir_fd=parent)

    def status(self, name: str) -> os.stat_result | None:
        """None when nothing is at `name`, or a link is on the way there."""
        *folders, last = PurePosixPath(name).parts or (".",)
        with suppress(OSError), self._inside(folders) as parent:
            return os.lstat(last, dir_fd=parent)
        return None

    def is_folder(self, name: str) -> bool:
        found = self.status(name)
        return found is not None and stat.S_ISDIR(found.st_mode)

    def _steps(self, path: str, asked: str) -> list[str]:
        steps = PurePosixPath(path)
        if "\0" in path or (steps.is_absolute() and not steps.is_relative_to(self.root)):
            raise self._outside(asked)
        return list((steps.relative_to(self.root) if steps.is_absolute() else steps).parts)

    def _outside(self, path: str) -> PathRefused:
        return PathRefused(f"{path} leads outside the workspace.", f"Stay under {self.root}.")

    def _link(self, steps: list[str]) -> str | None:
        with suppress(OSError), self._inside(steps[:-1]) as parent:
            return os.readlink(steps[-1], dir_fd=parent)
        return None

    @contextmanager
    def _inside(self, folders: list[str], *, create: bool = False) -> Iterator[int]:
        with ExitStack() as opened:
            descriptor = os.open(self.folder, _FOLDER)
            opened.callback(os.close, descriptor)
            for name in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=descriptor)
                descriptor = os.open(name, _FOLDER, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
            yield descriptor

    @contextmanager
    def _open(self, path: str, flags: int) -> Iterator[int]:
        *folders, last = self.resolve(path).split("/")
        with self._inside(folders, create=bool(flags & os.O_CREAT)) as parent:
            descriptor = os.open(last, flags | _FILE, 0o666, dir_fd=parent)
        try:
            kind = os.fstat(descriptor).st_mode
            if not stat.S_ISREG(kind):
                raise OSError(errno.EISDIR if stat.S_ISDIR(kind) else errno.ENXIO, "")
            yield descriptor
        finally:
            os.close(descriptor)


def remove_folder(folder: Path) -> None:
    Tree(folder.parent, folder.parent).remove(folder.name)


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
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        problem = _PROBLEMS.get(error.errno or 0, f"cannot be opened: {error.strerror}")
        raise PathRefused(f"{path} {problem}.") from None
    except UnicodeEncodeError:
        raise PathRefused(f"{path!r} is not a valid file name.") from None
