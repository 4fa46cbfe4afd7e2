"""Writes blobs, trees and commits in git's own formats, which is quicker than starting git."""

import hashlib
import os
import stat
import struct
import zlib
from collections.abc import Mapping
from contextlib import suppress

from gitteam.git.command import Git
from gitteam.git.durability import sync_folders, sync_new_objects
from gitteam.git.objects import FEWEST_KEPT_PACKED, TreeEntry, unpack
from gitteam.storage import write_file

_PACK_TYPES = {"commit": 1, "tree": 2, "blob": 3}
_FORMATS = {40: "sha1", 64: "sha256"}


def format_of(any_id: str) -> str:
    """Name the hash function of the repository that an object id comes from."""
    return _FORMATS[len(any_id)]


def object_id(object_format: str, kind: str, content: bytes) -> str:
    return hashlib.new(object_format, _with_header(kind, content)).hexdigest()


class NewObjects:
    """Collects objects in memory. Each method that adds one returns its id."""

    def __init__(self, git: Git, object_format: str) -> None:
        assert git.common_dir
        self._git = git
        self._folder = git.common_dir / "objects"
        self._format = object_format
        self._objects: dict[str, tuple[str, bytes]] = {}

    def add(self, kind: str, content: bytes) -> str:
        new_id = object_id(self._format, kind, content)
        self._objects[new_id] = (kind, content)
        return new_id

    def add_tree(self, children: Mapping[str, TreeEntry]) -> str:
        rows = {}
        for name, entry in children.items():
            # git sorts a folder as if its name ended with a slash.
            sort_key = os.fsencode(f"{name}/" if entry.kind == "tree" else name)
            rows[sort_key] = os.fsencode(f"{entry.mode} {name}\0") + bytes.fromhex(entry.id)
        return self.add("tree", b"".join(rows[key] for key in sorted(rows)))

    def store(self) -> None:
        """Put the objects into the repository, and force them to disk."""
        if len(self._objects) >= FEWEST_KEPT_PACKED:
            unpack(self._git, self._as_pack())
            sync_new_objects(self._git)
            return
        # This mode is the result of the user's umask and of `core.sharedRepository`.
        mode = stat.S_IMODE(self._folder.stat().st_mode)
        folders = set()
        for name, (kind, content) in self._objects.items():
            folder, data = f"{self._folder}/{name[:2]}", zlib.compress(_with_header(kind, content))
            try:
                _write_file(folder, name[2:], data, mode)
            except FileNotFoundError:  # `git gc` has just removed the folder, which was empty.
                _write_file(folder, name[2:], data, mode)
            folders.add(folder)
        sync_folders([*folders, str(self._folder)])

    def _as_pack(self) -> bytes:
        parts = [struct.pack(">4sII", b"PACK", 2, len(self._objects))]
        for kind, content in self._objects.values():
            parts += [_pack_header(kind, len(content)), zlib.compress(content)]
        data = b"".join(parts)
        return data + hashlib.new(self._format, data).digest()


def _with_header(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content


def _pack_header(kind: str, size: int) -> bytes:
    """Encode the type and four bits of the size, then seven bits a byte. A top bit means "more"."""
    header = bytearray([_PACK_TYPES[kind] << 4 | size & 0x0F])
    size >>= 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def _set_mode(path: str, mode: int) -> None:
    with suppress(PermissionError):  # Some file systems have no modes.
        os.chmod(path, mode)


def _write_file(folder: str, name: str, data: bytes, folder_mode: int) -> None:
    """Replace any file that is there: it may be corrupt, or so old that `git gc` will prune it."""
    with suppress(FileExistsError):
        os.mkdir(folder)
        _set_mode(folder, folder_mode)
    temporary = f"{folder}/tmp_obj_{os.urandom(4).hex()}"  # `git gc` knows this prefix.
    try:
        write_file(temporary, data, durable=True)
        _set_mode(temporary, folder_mode & 0o444)
        os.replace(temporary, f"{folder}/{name}")
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        raise
