"""Exchanges a checkout's files for new ones, and back, by renaming only.

A rename never leaves part of a file, and needs no free space. So the exchange can be undone on a
full disk, and any file that is neither the old one nor the new one is the user's.
"""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gitteam.storage import sync_path

EMPTY_FOLDER = "empty folder"


class FilesInTheWay(Exception):
    def __init__(self, names: Collection[str]) -> None:
        self.names = sorted(names)


@dataclass(frozen=True, kw_only=True)
class SwapPlan:
    """All paths are relative to the checkout."""

    outgoing: dict[str, str]
    """The fingerprint of each file that goes. A folder that becomes a file follows its files."""
    incoming: dict[str, str]
    new_folders: list[str]
    distant: dict[str, str]
    """For a path that a rename from the scratch folder cannot reach, a folder that holds it."""


@dataclass(frozen=True)
class Swap:
    root: Path
    scratch: Path
    """Its folder `new` has the incoming files."""
    plan: SwapPlan

    def apply(self) -> None:
        """Put the new files in place. If this raises, call `undo`."""
        self._copy_to_distant_folders()
        for name in self.plan.incoming:
            if not self._new_file(name).is_symlink():
                sync_path(self._new_file(name))
        for name, expected in self.plan.outgoing.items():
            with _naming(self.root / name):
                (self.root / name).rename(self._old_file(name))
            # Checked after the rename, so that no edit can slip in between.
            if fingerprint(self._old_file(name)) != expected:
                raise FilesInTheWay([name])
        for name in self.plan.new_folders:
            (self.root / name).mkdir()
        for name in self.plan.incoming:
            if os.path.lexists(self.root / name):
                raise FilesInTheWay([name])
            with _naming(self.root / name):
                self._new_file(name).rename(self.root / name)
        self._sync_folders()

    def undo(self, leave: Collection[str] = ()) -> None:
        """Put the old files back, however far `apply` or an earlier `undo` got."""
        for name, landed in self.plan.incoming.items():
            if name not in leave and fingerprint_in(self.root, name) == landed:
                (self.root / name).unlink()
        for name in reversed(self.plan.new_folders):
            self._remove_if_empty(name)
        for name in reversed(self.plan.outgoing):
            is_free = is_reachable(self.root, name) and not os.path.lexists(self.root / name)
            if is_free and name not in leave and os.path.lexists(self._old_file(name)):
                self._old_file(name).rename(self.root / name)
        self._sync_folders()
        self._remove_distant_folders()

    def finish(self, deleted: Collection[str]) -> None:
        """Remove the folders that are empty now that the paths in `deleted` are gone."""
        self._remove_distant_folders()
        for name in deleted:
            for folder in (name, *reversed(folders_of(name))):
                self._remove_if_empty(folder)

    def _remove_if_empty(self, name: str) -> None:
        try:
            if is_reachable(self.root, name):
                (self.root / name).rmdir()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EIO):  # Only these may pass with a later try.
                raise

    def _copy_to_distant_folders(self) -> None:
        for folder in self._distant_folders():
            folder.mkdir()
            (folder / ".gitignore").write_text("*\n")
        for name in self.plan.incoming.keys() & self.plan.distant.keys():
            with _naming(self.root / name):
                source = self.scratch / "new" / name
                shutil.copy2(source, self._new_file(name), follow_symlinks=False)

    def _remove_distant_folders(self) -> None:
        for folder in self._distant_folders():
            with suppress(FileNotFoundError, NotADirectoryError):
                shutil.rmtree(folder)

    def _distant_folders(self) -> set[Path]:
        return {self._scratch_for(name) for name in self.plan.distant}

    def _scratch_for(self, name: str) -> Path:
        if name in self.plan.distant:
            return self.root / self.plan.distant[name] / f".{self.scratch.name}"
        return self.scratch

    def _old_file(self, name: str) -> Path:
        return self._scratch_for(name) / f"{_digest_of_name(name)}.old"

    def _new_file(self, name: str) -> Path:
        if name in self.plan.distant:
            return self._scratch_for(name) / f"{_digest_of_name(name)}.new"
        return self.scratch / "new" / name

    def _sync_folders(self) -> None:
        names = (*self.plan.outgoing, *self.plan.incoming, *self.plan.new_folders)
        parents = {(self.root / name).parent for name in names}
        for folder in (self.scratch, *self._distant_folders(), *parents):
            if folder.is_dir():
                sync_path(folder)


def fingerprint(path: Path) -> str:
    """Describe the kind, mode and content of what is at `path`, or return "" if nothing is."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if stat.S_ISLNK(mode):
        return f"link to {os.readlink(path)}"
    if stat.S_ISREG(mode):
        with path.open("rb") as file:
            return f"file {mode & stat.S_IXUSR:o} {hashlib.file_digest(file, 'sha256').hexdigest()}"
    if stat.S_ISDIR(mode) and not any(files_under(path)):
        return EMPTY_FOLDER
    return "other"


def fingerprint_in(root: Path, name: str) -> str:
    return fingerprint(root / name) if is_reachable(root, name) else ""


def folders_of(name: str) -> list[str]:
    """List the folders that lead to `name`, outermost first."""
    return [str(folder) for folder in reversed(PurePosixPath(name).parents[:-1])]


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_reachable(root: Path, name: str) -> bool:
    """Tell whether only real folders lead to `name`. A link could lead out of the checkout."""
    return all(is_folder(root / folder) for folder in folders_of(name))


def files_under(folder: Path) -> Iterator[Path]:
    """Yield all that is not a folder, at any depth, without following links."""
    for path in folder.iterdir():
        if is_folder(path):
            yield from files_under(path)
        else:
            yield path


def _digest_of_name(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Make an error name the user's file, and not its copy in a scratch folder."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
