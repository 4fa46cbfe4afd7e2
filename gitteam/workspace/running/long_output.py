"""Cuts a command's long output, and saves the whole of it where the agent can read it."""

import hashlib
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from gitteam.workspace.base import PathRefused
from gitteam.workspace.files.tree import Tree

OUTPUT_LIMIT = 30_000
CUT_MARK = "characters are left out here"
_FOLDER = ".gitteam-output"
_MOST_FILES = 20


def without_middle(text: str, saved_at: str = "") -> str:
    """Keep the start and the end of a long text, and say what is between them."""
    if len(text) <= OUTPUT_LIMIT:
        return text
    start, end = OUTPUT_LIMIT // 3, len(text) - OUTPUT_LIMIT * 2 // 3
    first, last = (text.count("\n", 0, position) + 1 for position in (start, end))
    way = f" To see them, use Read, Grep or Bash on {saved_at}" if saved_at else ""
    gap = f"[{end - start:,} {CUT_MARK}, from line {first} to line {last}.{way}]"
    return f"{text[:start]}\n{gap}\n{text[end:]}"


class SavedOutput:
    """Keeps the latest long outputs in the private home. Its calls block."""

    def __init__(self, home: Path, home_in_sandbox: Path) -> None:
        self._home = Tree(home)
        self._folder = home_in_sandbox / _FOLDER
        self._files = Tree(home / _FOLDER, self._folder)
        self._names: deque[str] = deque()

    def clear(self) -> None:
        self._home.remove(_FOLDER)

    def save(self, text: str) -> str:
        """Return the path at which commands see the text, or "" if it cannot be saved."""
        data = text.encode()
        name = f"{hashlib.sha256(data).hexdigest()[:8]}.txt"
        with suppress(PathRefused, OSError):
            self._home.replace(f"{_FOLDER}/{name}", data)
            if name in self._names:
                self._names.remove(name)
            self._names.append(name)
            if len(self._names) > _MOST_FILES:
                self._files.remove(self._names.popleft())
            return str(self._folder / name)
        return ""

    def holds(self, path: str) -> bool:
        return os.path.dirname(path) == str(self._folder)

    def read(self, path: str) -> bytes:
        return self._files.read(path)
