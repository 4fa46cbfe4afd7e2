"""Reads a project's settings and instructions, from the checkout or from a commit."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath
from typing import Protocol

from gitteam.errors import Damaged, GitteamError
from gitteam.git.command import Git
from gitteam.git.index import tracked_files
from gitteam.git.object_reader import read_objects, shared_reader, tree_children
from gitteam.git.objects import LINK_MODE, TreeEntry, read_blob
from gitteam.git.process import fields

_MOST_LINKS = 40
_MAX_FILE_BYTES = 50_000_000


class ProjectFiles(Protocol):
    """Paths are relative to `root`. Links are followed."""

    root: Path

    def read(self, path: str) -> bytes | None:
        """Return the file's content, or None if there is no such file."""

    def files_under(self, folder: str) -> list[str]:
        """List the paths of the files at any depth, those nearest to `folder` first."""

    def on_disk(self, path: str) -> Path | None:
        """Return the real file that `read` opens, which may be anywhere. None if git holds it."""


class CheckoutFiles:
    """The files on disk, and those that a sparse checkout leaves out. Only that starts git.

    A file that the user has deleted is not marked as left out, so it does not count.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._left_out = _StoredFiles(Git(root), _LeftOutEntries(Git(root)))

    def read(self, path: str) -> bytes | None:
        if not (file := self.on_disk(path)):
            return self._left_out.read(self._followed(path)) if self._is_sparse else None
        return read_file(file, path)

    def files_under(self, folder: str) -> list[str]:
        names = _names_on_disk(self.root / folder)
        if self._is_sparse:
            names += self._left_out.names_under(self._followed(folder))
        return _nearest_first(folder, names)

    def on_disk(self, path: str) -> Path | None:
        file = self.root / path
        return Path(os.path.realpath(file)) if os.path.isfile(file) else None

    def _followed(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(self.root / path), os.path.realpath(self.root))

    @cached_property
    def _is_sparse(self) -> bool:
        git_dir = self.root / ".git"
        if os.path.isfile(git_dir):
            git_dir = self.root / os.fsdecode(git_dir.read_bytes()).removeprefix("gitdir:").strip()
        return os.path.exists(git_dir / "info/sparse-checkout")


class CommittedFiles:
    """The files of a commit. With `untracked_too`, also those that only the checkout has."""

    def __init__(self, git: Git, commit: str, *, untracked_too: bool = False) -> None:
        self.root = git.cwd
        self._git = git
        self._checkout = CheckoutFiles(git.cwd) if untracked_too else None
        self._stored = _StoredFiles(git, _CommitEntries(git, commit))

    def read(self, path: str) -> bytes | None:
        if self._checkout and self.on_disk(path):
            return self._checkout.read(path)
        return self._stored.read(path)

    def files_under(self, folder: str) -> list[str]:
        names = self._stored.names_under(folder)
        if self._checkout and (on_disk := _names_on_disk(self.root / folder)):
            tracked = set(tracked_files(self._git, [folder]))
            names += [name for name in on_disk if f"{folder}/{name}" not in tracked]
        return _nearest_first(folder, names)

    def on_disk(self, path: str) -> Path | None:
        file = self._checkout.on_disk(path) if self._checkout else None
        if not file or self._stored.entry(path):
            return None
        # A tracked file, or a tracked link on the way to it, may be a part of the change.
        tracked = set(tracked_files(self._git, [PurePosixPath(path).parts[0]]))
        return None if tracked & {path, *map(str, PurePosixPath(path).parents)} else file


class _CommitEntries:
    """Reads only the folders that are asked for, so the repository's size does not matter."""

    def __init__(self, git: Git, commit: str) -> None:
        self._objects, self._commit = shared_reader(git), commit
        self._folders: dict[str, dict[str, TreeEntry]] = {}

    def get(self, path: str) -> TreeEntry | None:
        folder, name = posixpath.split(path)
        entry = self._children(folder).get(name)
        return entry if entry and entry.kind != "tree" else None

    def under(self, folder: str) -> Iterator[str]:
        for name, entry in self._children(folder).items():
            path = posixpath.join(folder, name)
            yield from self.under(path) if entry.kind == "tree" else [path]

    def _children(self, folder: str) -> dict[str, TreeEntry]:
        if folder not in self._folders:
            self._folders[folder] = self._read_folder(folder)
        return self._folders[folder]

    def _read_folder(self, folder: str) -> dict[str, TreeEntry]:
        tree_id = f"{self._commit}^{{tree}}"
        if folder:
            parent, _, name = folder.rpartition("/")
            entry = None if posixpath.isabs(folder) else self._children(parent).get(name)
            if not entry or entry.kind != "tree":
                return {}
            tree_id = entry.id
        if not (tree := self._objects.read(tree_id)):
            raise Damaged(f"git cannot read the folder {folder or '.'} of {self._commit}.")
        return tree_children(tree)


class _LeftOutEntries:
    """The files that a sparse checkout leaves out."""

    def __init__(self, git: Git) -> None:
        self._listing = cache(partial(_sparse_entries, git))

    def get(self, path: str) -> TreeEntry | None:
        return self._near(path).get(path)

    def under(self, folder: str) -> Iterator[str]:
        return (path for path in self._near(folder) if path.startswith(f"{folder}/"))

    def _near(self, path: str) -> dict[str, TreeEntry]:
        top = path.partition("/")[0]
        return {} if top in ("", "..") else self._listing(top)


class _StoredFiles:
    """Files in git's objects."""

    def __init__(self, git: Git, entries: _CommitEntries | _LeftOutEntries) -> None:
        self._git, self._entries = git, entries

    def entry(self, path: str) -> TreeEntry | None:
        return self._entries.get(self._followed(path))

    def read(self, path: str) -> bytes | None:
        entry = self.entry(path)
        if not entry or not entry.mode.startswith("100"):
            return None
        (blob,) = read_objects(self._git, [entry.id], _MAX_FILE_BYTES)
        if not blob:
            raise Damaged(f"git cannot read the object {entry.id}, which is {path}.")
        _check_size(path, len(blob.content))
        return blob.content

    def names_under(self, folder: str) -> list[str]:
        folder = self._followed(folder)
        return [path.removeprefix(f"{folder}/") for path in self._entries.under(folder)]

    def _followed(self, path: str) -> str:
        for _ in range(_MOST_LINKS):
            path = posixpath.normpath(path)
            for step in (path, *map(str, PurePosixPath(path).parents)):
                if (entry := self._entries.get(step)) and entry.mode == LINK_MODE:
                    target = os.fsdecode(read_blob(self._git, entry.id))
                    path = posixpath.join(posixpath.dirname(step), target) + path[len(step) :]
                    break
            else:
                break
        return path


def read_file(file: Path, name: object) -> bytes:
    """Read a file of settings or instructions. An error calls it `name`."""
    try:
        _check_size(name, file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        problem = f"{name} cannot be read: {error.strerror}."
        raise GitteamError(problem, "Repair or remove it.") from None


def _check_size(name: object, size: int) -> None:
    if size > _MAX_FILE_BYTES:
        problem = f"{name} is larger than the limit of {_MAX_FILE_BYTES:,} bytes."
        raise GitteamError(problem, "Shorten or remove it.")


def _sparse_entries(git: Git, path: str) -> dict[str, TreeEntry]:
    entries = {}
    for row in fields(git, "ls-files", "-z", "-t", "--stage", "--", f":(literal){path}"):
        details, name = row.split("\t", 1)
        tag, mode, object_id, _ = details.split()
        if tag == "S":
            entries[name] = TreeEntry(mode, "blob", object_id)
    return entries


def _names_on_disk(folder: Path) -> list[str]:
    # People link whole collections into a folder. A loop ends at the system's limit on links.
    walk = os.walk(folder, followlinks=True)
    paths = sorted((Path(parent, name) for parent, _, names in walk for name in names), key=_depth)
    unique = {os.path.realpath(path): path for path in reversed(paths)}
    return [str(path.relative_to(folder)) for path in unique.values()]


def _nearest_first(folder: str, names: Iterable[str]) -> list[str]:
    return [str(path) for path in sorted({Path(folder, name) for name in names}, key=_depth)]


def _depth(path: Path) -> tuple[int, Path]:
    return len(path.parts), path
