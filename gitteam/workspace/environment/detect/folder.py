"""The tracked files of one folder of the checkout, and what their text holds."""

import configparser
import json
import posixpath
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from gitteam.git.project_files import CheckoutFiles
from gitteam.toml import parse_toml

Table = dict[str, Any]


@dataclass(frozen=True)
class Folder:
    """A file that is missing or broken reads as empty, since its own tool explains that better."""

    files: CheckoutFiles
    all_tracked: frozenset[str]
    name: str = ""
    """This is the folder's path from the root, and empty for the root itself."""
    texts_read: dict[str, str] = field(default_factory=dict)
    """All folders of a checkout share this."""

    @cached_property
    def tracked(self) -> frozenset[str]:
        if not self.name:
            return self.all_tracked
        prefix = f"{self.name}/"
        return frozenset(n.removeprefix(prefix) for n in self.all_tracked if n.startswith(prefix))

    @property
    def path(self) -> Path:
        return self.files.root / self.name

    def at(self, name: str) -> "Folder":
        """Return the folder with this path from the root."""
        return Folder(self.files, self.all_tracked, name, self.texts_read)

    def has(self, *names: str) -> bool:
        return any(joined(self.name, name) in self.all_tracked for name in names)

    def text(self, name: str) -> str:
        path = joined(self.name, name)
        if path not in self.texts_read and self.has(name):
            file = self.files.on_disk(path)
            # A link could lead to any file of the user's.
            if not file or file.is_relative_to(self.files.root):
                self.texts_read[path] = (
                    (self.files.read(path) or b"")
                    .decode("utf-8-sig", "replace")
                    .replace("\r\n", "\n")
                )
        return self.texts_read.get(path, "")

    def toml(self, name: str, *keys: str) -> Table:
        with suppress(ValueError, RecursionError):
            return table(parse_toml(self.text(name)), *keys)
        return {}

    def pyproject(self, *keys: str) -> Table:
        return table(self._pyproject, *keys)

    def json(self, name: str, *keys: str) -> Table:
        with suppress(ValueError, RecursionError):
            return table(json.loads(self.text(name)), *keys)
        return {}

    def yaml(self, name: str) -> Table:
        """Every value is read as text, so that `on` and `3.10` stay as they were written."""
        if not self.has(name):
            return {}
        import yaml  # Only projects that have such a file pay for the import.

        with suppress(yaml.YAMLError, RecursionError):
            return table(yaml.load(self.text(name), yaml.BaseLoader))
        return {}

    def ini(self, name: str) -> dict[str, dict[str, str]]:
        return parse_ini(self.text(name))

    @cached_property
    def _pyproject(self) -> Table:
        return self.toml("pyproject.toml")


def parse_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes=("#",)
    )
    with suppress(configparser.Error):
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return {}


def table(value: object, *keys: str) -> Table:
    """Return the table at `keys`, or {} if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """Read a setting that may be absent, one value or a list."""
    if isinstance(value, list):
        return value
    return [value] if value else []


def strings(value: object) -> list[str]:
    return [each for each in items(value) if isinstance(each, str)]


def joined(folder: str, path: str) -> str:
    """Join two relative paths. The repository's root is ""."""
    result = posixpath.normpath(posixpath.join(folder, path))
    return "" if result == "." else result
