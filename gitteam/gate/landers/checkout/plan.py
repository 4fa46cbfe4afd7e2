"""Works out which of a checkout's files a landing replaces, and whether any is the user's."""

import errno
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

from gitteam.gate.landers.checkout.swap import (
    EMPTY_FOLDER,
    FilesInTheWay,
    SwapPlan,
    files_under,
    fingerprint,
    fingerprint_in,
    folders_of,
    is_folder,
    is_reachable,
)
from gitteam.git.fast_forward import SUBMODULE_MODE, ChangedEntry, EditedEntry

Changes = Mapping[str, ChangedEntry]

_PROBE_BYTES = 1 << 16


class ReadOnlyFolder(Exception):
    def __init__(self, folder: Path) -> None:
        self.folder = folder


def old_files(root: Path, changes: Changes) -> dict[str, str]:
    """Fingerprint the files on disk that `changes` replace or delete."""
    names = (name for name, change in changes.items() if _is_file(change.old))
    found = {name: fingerprint_in(root, name) for name in names}
    return {name: found[name] for name in found if found[name].startswith(("file", "link"))}


def unapplied(changes: Changes, edits: Mapping[str, EditedEntry]) -> dict[str, ChangedEntry]:
    """Leave out what the user has staged already. Raise if they changed any of the rest."""
    remaining, in_the_way = {}, []
    for name, change in changes.items():
        edit = edits.get(name)
        if edit and edit.staged == change.new:
            continue
        remaining[name] = change
        both_delete = edit and edit.is_only_missing and not change.new
        # git lists a submodule that is at another commit, but a landing never enters one.
        is_submodule = change.old.startswith(SUBMODULE_MODE)
        if edit and not both_delete and not (is_submodule and edit.staged == change.old):
            in_the_way.append(name)
    if in_the_way:
        raise FilesInTheWay(in_the_way)
    return remaining


def check_room(root: Path, changes: Changes, outgoing: Collection[str]) -> None:
    """Raise if an untracked or ignored file is where a new file or folder has to go."""
    # Compared by inode, since a file system that ignores case has many names for one file.
    leaving = {_inode(root / name) for name in outgoing}
    in_the_way = {
        str(path.relative_to(root))
        for name, change in changes.items()
        if change.new
        for path in _occupants(root, name, is_submodule=not _is_file(change.new))
        if _inode(path) not in leaving
    }
    if in_the_way:
        raise FilesInTheWay(in_the_way)


def check_writable(root: Path, names: Iterable[str]) -> None:
    for folder in sorted({root / _nearest_folder(root, name) for name in names}):
        if not os.access(folder, os.W_OK):
            raise ReadOnlyFolder(folder)


def check_free_space(scratch: Path, root: Path) -> None:
    """Raise if the disk or a quota is full. git only says that it cannot write a file."""
    try:
        (scratch / "space").write_bytes(os.urandom(_PROBE_BYTES))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(root)) from None


def plan_swap(root: Path, scratch: Path, changes: Changes, old: Mapping[str, str]) -> SwapPlan:
    """Plan to exchange the files `old` for those that git has written to `scratch/new`."""
    outgoing, incoming = dict(old), {}
    for path in sorted(files_under(scratch / "new")):
        name = str(path.relative_to(scratch / "new"))
        # In a sparse checkout, git also writes unchanged files that it had left out until now.
        if name in changes or not any(_occupants(root, name)):
            incoming[name] = fingerprint(path)
    for name in list(incoming):
        if incoming[name] == outgoing.get(name):
            del incoming[name], outgoing[name]
        elif _has_folder(root, name):
            outgoing[name] = EMPTY_FOLDER
    submodules = [name for name in changes if _is_new_submodule(changes[name])]
    needed = {folder for name in (*incoming, *submodules) for folder in folders_of(name)}
    needed.update(submodules)

    can_rename_into = cache(lambda folder: _can_rename_into(root / folder, scratch))
    distant = {}
    for name in (*outgoing, *incoming):
        nearest = _nearest_folder(root, name, leaving=outgoing)
        if not can_rename_into(nearest):
            distant[name] = nearest
    return SwapPlan(
        outgoing=outgoing,
        incoming=incoming,
        new_folders=sorted(folder for folder in needed if not _has_folder(root, folder)),
        distant=distant,
    )


def _nearest_folder(root: Path, name: str, leaving: Collection[str] = ()) -> str:
    """Find the innermost folder above `name` that exists, and that is not about to go."""
    nearest = "."
    for folder in folders_of(name):
        if folder in leaving or not is_folder(root / folder):
            break
        nearest = folder
    return nearest


def _occupants(root: Path, name: str, is_submodule: bool = False) -> Iterator[Path]:
    """Yield the files that have to go before `name` can be made."""
    for path in (root / each for each in (*folders_of(name), name)):
        if not is_folder(path):
            if os.path.lexists(path):
                yield path
            return
    if not is_submodule:
        yield from files_under(root / name)


def _can_rename_into(folder: Path, scratch: Path) -> bool:
    """Tell whether a file can be renamed into `folder`, and would have the group it has there."""
    here, there = scratch.stat(), folder.stat()
    if (here.st_dev, here.st_gid) != (there.st_dev, there.st_gid):
        return False
    # Nor can a rename cross a bind mount. Linux says so before it looks for the file.
    try:
        os.rename(scratch / "absent", folder / f".{scratch.name}")
    except OSError as error:
        return error.errno != errno.EXDEV
    return True


def _has_folder(root: Path, name: str) -> bool:
    return is_reachable(root, name) and is_folder(root / name)


def _is_file(entry: str) -> bool:
    return bool(entry) and not entry.startswith(SUBMODULE_MODE)


def _is_new_submodule(change: ChangedEntry) -> bool:
    return change.new.startswith(SUBMODULE_MODE) and not change.old.startswith(SUBMODULE_MODE)


def _inode(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_dev, status.st_ino
