"""Copies the user's dependency folders into a worktree, for sandboxes that have no overlays."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.workspace.files.slots import INSTALLED_FOLDER, Slot

CACHE_NAME = re.compile(r"__pycache__|\.cache|\.vite.*|\.tmp|target")
# Installers write absolute paths into scripts, editable installs and their own records.
_MAY_HOLD_PATHS = re.compile(
    r".*/(\.?bin|site-packages|\.?venv|node_modules)/[^/]+|.*\.dist-info/direct_url\.json"
)
_LARGEST_SCRIPT_BYTES = 1 << 20
_COPIED = "copied:"


class Copies:
    """A slot records its copies as it does set-up's output, so they stay and are never saved."""

    def __init__(self, slot: Slot, checkout: Path, root: Path) -> None:
        """Commands see the worktree at `root`."""
        self._slot, self._checkout, self._root = slot, checkout, root

    @property
    def exist(self) -> bool:
        names = self._names()
        return bool(names) and all(map(self._slot.files.is_folder, names))

    def are_current(self, folders: Mapping[str, Path], source: str) -> bool:
        """Tell whether they are unedited copies of folders with the fingerprint `source`."""
        if not self.exist or not all(map(self._slot.files.is_folder, folders)):
            return False
        return self._slot.state.setup_inputs == self._record(folders, source)

    def make(self, folders: Mapping[str, Path], source: str) -> None:
        slot = self._slot
        outputs = {*filter(slot.files.lstat, slot.state.setup_outputs), *map("{}/".format, folders)}
        slot.update(setup_outputs=sorted(outputs))
        moved = {folder: self._root / name for name, folder in folders.items()}
        copier = _Copier(moved | {self._checkout: self._root})
        for name, folder in folders.items():
            slot.files.remove(name)
            slot.files.make_folder(name)
            try:
                copier.copy_into(folder, slot.tree / name)
            except PermissionError as error:
                raise GitteamError(
                    f"{name} cannot be copied to a workspace: {error}.",
                    "Make it readable, or set `setup` to a command that installs it.",
                ) from None
        slot.update(setup_inputs=self._record(folders, source))

    def remove(self) -> None:
        if names := self._names():
            self._slot.update(setup_inputs="")
            for name in names:
                self._slot.files.remove(name)

    def _names(self) -> list[str]:
        state = self._slot.state
        if not state.setup_inputs.startswith(_COPIED):
            return []
        return list(filter(INSTALLED_FOLDER.fullmatch, state.setup_outputs))

    def _record(self, names: Iterable[str], source: str) -> str:
        own = fingerprint(self._slot.tree / name for name in names)
        return f"{_COPIED} {source} {own} {self._root}"


class _Copier:
    def __init__(self, moved: Mapping[Path, Path]) -> None:
        """`moved` maps each folder of the user's to the path at which commands see its copy."""
        self._moved = {os.fsencode(old): os.fsencode(new) for old, new in moved.items()}
        longest_first = sorted(self._moved, key=len, reverse=True)
        choices = b"|".join(map(re.escape, longest_first))
        self._old_path = re.compile(rb"(?<![\w.-])(%s)(?![\w.-])" % choices)

    def copy_into(self, source: Path, target: Path) -> None:
        """Fill the empty folder `target`. Paths in the copy then lead to the worktree."""
        with os.scandir(source) as entries:
            for entry in entries:
                original, copy = Path(entry), target / entry.name
                if entry.is_symlink():
                    os.symlink(self._correct(os.fsencode(os.readlink(entry))), copy)
                elif entry.is_dir():
                    copy.mkdir()
                    self.copy_into(original, copy)
                elif entry.is_file():
                    self._copy_file(original, copy)

    def _copy_file(self, original: Path, copy: Path) -> None:
        if _MAY_HOLD_PATHS.fullmatch(str(copy)) and original.stat().st_size < _LARGEST_SCRIPT_BYTES:
            content = original.read_bytes()
            if b"\0" not in content and (corrected := self._correct(content)) != content:
                copy.write_bytes(_with_working_shebang(corrected, self._moved.values()))
                shutil.copymode(original, copy)
                return
        shutil.copy2(original, copy)

    def _correct(self, content: bytes) -> bytes:
        return self._old_path.sub(lambda found: self._moved[found[1]], content)


def fingerprint(folders: Iterable[Path]) -> str:
    """Return a digest that changes when a file other than a cache is added, edited or removed."""
    listing = sorted(entry for folder in folders for entry in _files_and_times(folder))
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def _files_and_times(folder: Path | os.DirEntry[str]) -> Iterator[tuple[str, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry.path, entry.stat(follow_symlinks=False).st_ctime_ns
            elif not CACHE_NAME.fullmatch(entry.name):
                yield from _files_and_times(entry)


def _with_working_shebang(script: bytes, new_paths: Iterable[bytes]) -> bytes:
    """A `#!` line ends its path at a space, so start such a Python through a shell, as pip does."""
    first_line, _, rest = script.partition(b"\n")
    if not any(b" " in path and first_line.startswith(b"#!" + path) for path in new_paths):
        return script
    return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first_line[2:], rest)
