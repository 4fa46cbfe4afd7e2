"""Holds the user's keys to model vendors and GitHub, which no workspace is given.

Unlike a granted secret, a key has no mask: a model could write the mask to get the key.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gitteam.secrets import granted
from gitteam.secrets.encodings import encoded_forms, pattern_for, unwrapped
from gitteam.secrets.values import random_tokens, secret_parts
from gitteam.secrets.vendors import KEY_VARIABLES, SIGN_IN_FILES, json_fields, users_file

_TOKEN_FIELD = re.compile(r"(token|key|secret|password|access|refresh)$", re.IGNORECASE)
_LENGTH_OF_A_UUID = 36
_LONGEST_PLACEHOLDER = len("sk-no-key-required")
_LARGEST_FILE = 1 << 20
_lock = threading.Lock()
"""The gate searches in threads. The lock is not in `Keys`, which a cluster pickles."""


class Keys:
    def __init__(self) -> None:
        self._origins: dict[str, str] = {}
        self._forms: dict[bytes, str] = {}
        self._watched: dict[Path, tuple[int, int, int] | None] = {}

    @classmethod
    def of_user(cls) -> "Keys":
        keys = cls()
        for name in KEY_VARIABLES:
            for value, origin in granted.in_variable(name):
                keys._add(value, origin)
        for name in SIGN_IN_FILES:
            keys._read(users_file(name))
        return keys

    def watch(self, sign_in: Path) -> None:
        """Know every token that this file holds from now on, since a refresh changes them."""
        with _lock:
            self._watched.setdefault(sign_in, None)
            self._read_changed_files()

    def placeholders(self) -> list[str]:
        """List the keys that a person made up, such as `not-needed`. A project may hold those."""
        short = (key for key in self.current() if len(key) <= _LONGEST_PLACEHOLDER)
        return [key for key in short if not any(random_tokens(key))]

    def forget(self, values: set[str]) -> None:
        with _lock:
            for value in values & self._origins.keys():
                del self._origins[value]
            self._forms = {form: key for form, key in self._forms.items() if key not in values}

    def current(self) -> dict[str, str]:
        """Map each key to where it came from, longest key first."""
        with _lock:
            self._read_changed_files()
            return dict(sorted(self._origins.items(), key=lambda item: -len(item[0])))

    def encoded_in(self, data: bytes) -> dict[bytes, str]:
        """Map each base64 or hex form of a key that `data` holds to where the key came from."""
        with _lock:
            origins = {form: self._origins[key] for form, key in self._forms.items()}
        joined = unwrapped(data) if origins else b""
        return {form: origin for form, origin in origins.items() if form in joined}

    def redact(self, text: str, replacement: str) -> str:
        for key in self.current():
            text = text.replace(key, replacement)
        encoded = self.encoded_in(text.encode(errors="replace"))
        for form in sorted(encoded, key=len, reverse=True):
            text = pattern_for(form).sub(replacement, text)
        return text

    def _add(self, key: str, origin: str) -> None:
        self._origins.setdefault(key, origin)
        self._forms |= dict.fromkeys(encoded_forms(key.encode(errors="replace")), key)

    def _read_changed_files(self) -> None:
        for path, before in self._watched.items():
            with suppress(OSError):
                status = path.stat()
                self._watched[path] = (status.st_ino, status.st_mtime_ns, status.st_size)
                if self._watched[path] != before:
                    self._read(path)

    def _read(self, path: Path) -> None:
        # An agent may have put a pipe or a huge file in the place of its copy of a sign-in.
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                for token in _tokens_in(path, path.read_bytes()):
                    self._add(token, f"a token in {path.parent.name}/{path.name}")


def _tokens_in(path: Path, data: bytes) -> Iterator[str]:
    fields = json_fields(data)
    if fields is None:
        yield from (value for value, _ in granted.in_file(path, data))
        return
    for name, value in fields.items():
        is_generated = len(value) > _LENGTH_OF_A_UUID and any(random_tokens(value))
        is_token = is_generated or _TOKEN_FIELD.search(name)
        if is_token and value in secret_parts("secret", value):
            yield value
