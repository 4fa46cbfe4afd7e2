"""Keeps an outside agent's copy of a sign-in file the same as the user's own, in both directions.

Agents save a refreshed sign-in by renaming a file over the old one, so they cannot share the user's
file through a link or a mount. A refresh token works once, so a refresh that stayed in the copy
would sign the user out. This runs as a process of its own, which goes on while gitteam is
suspended, and saves the last refresh if gitteam is killed.
"""

import hashlib
import os
import select
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gitteam.errors import GitteamError
from gitteam.paths import data_home
from gitteam.secrets.vendors import json_fields, users_file
from gitteam.storage import file_lock, write_atomically
from gitteam.workspace.files.tree import Tree

_POLL_SECONDS = 0.05
_SECONDS_FOR_A_SANDBOX_TO_DIE = 0.5


@dataclass(frozen=True)
class SignInCopy:
    home: Path
    """The agent's home. The agent can change anything in it, so it is used through `Tree`."""
    name: str
    original: Path

    def sync(self, *, repair: bool = False) -> None:
        """Give each side the other's change. With `repair`, also replace a spoiled copy."""
        with file_lock(_record_for(self.original)):
            copy, original = self._save_refresh()
            # A copy that is spoiled may only be half written, so it stays while it is the newer.
            is_missing = not Tree(self.home).lstat(self.name)
            if copy != original and (repair or is_missing or self._changed(original)):
                self._replace_copy(original)
                self._note_agreement(original)

    def save_refresh(self) -> None:
        with file_lock(_record_for(self.original)):
            self._save_refresh()

    def _save_refresh(self) -> tuple[bytes, bytes]:
        """Write a refreshed copy to the user's file. Return both contents as they then are."""
        copy, original = Tree(self.home).read_if_there(self.name), _read(self.original)
        if copy != original and self._is_refreshed(copy, original):
            write_atomically(self.original, copy)
            original = copy
        if copy == original and self._changed(original):
            self._note_agreement(original)
        return copy, original

    def _is_refreshed(self, copy: bytes, original: bytes) -> bool:
        if not (original and self._agreement.exists() and self._changed(copy)):
            return False
        if self._changed(original):
            # The user's own change wins, unless their program lost the race to refresh.
            return _parts(copy) > _parts(original)
        return _parts(copy) >= _parts(original)

    @property
    def _agreement(self) -> Path:
        """This file has a digest of the last content that both sides held."""
        return _record_for(self.home / self.name)

    def _changed(self, content: bytes) -> bool:
        return _read(self._agreement) != _digest(content).encode()

    def _note_agreement(self, content: bytes) -> None:
        write_atomically(self._agreement, _digest(content).encode())

    def _replace_copy(self, content: bytes) -> None:
        home, temporary = Tree(self.home), f"{self.name}.gitteam"
        if content:
            home.replace(temporary, content, 0o600)
            home.rename(temporary, self.name)
        else:
            home.remove(self.name)


def _parts(content: bytes) -> set[str]:
    """Name the parts of a sign-in that a half-written or signed-out file would lack."""
    fields = json_fields(content)
    if fields is None:
        return {"text"} if content.strip() else set()
    refresh_tokens = (name for name in fields if "refresh" in name.lower())
    return {"text", "whole JSON", *(["a value"] if fields else []), *refresh_tokens}


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _record_for(path: Path) -> Path:
    return data_home() / "agents/sign-ins" / _digest(os.fsencode(path))


def main(home: str, names: Sequence[str]) -> None:
    """Print an empty line once the copies are ready, and go on until a byte or EOF is read."""
    os.umask(0o077)
    copies = [SignInCopy(Path(home), name, users_file(name).resolve()) for name in names]
    for copy in copies:
        copy.sync(repair=True)
    print(flush=True)
    while not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        for copy in copies:
            with suppress(OSError, GitteamError):  # The last attempt reports what still fails.
                copy.sync()
    if not sys.stdin.read(1):  # gitteam was killed.
        time.sleep(_SECONDS_FOR_A_SANDBOX_TO_DIE)
    for copy in copies:
        copy.save_refresh()


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2:])
    except (OSError, GitteamError) as error:
        sys.exit(str(error))
