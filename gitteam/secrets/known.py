"""Holds the secrets of a run, finds them in text, and hides them."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from gitteam.config import Config
from gitteam.git.command import Git
from gitteam.git.held_text import texts_in_commit
from gitteam.git.refs import commit_of
from gitteam.secrets import granted
from gitteam.secrets.formats import redact_by_format
from gitteam.secrets.keys import Keys

REDACTED = "[redacted]"
_MASK = re.compile(r"\[redacted:[0-9a-f]{8}\]")


@dataclass(frozen=True)
class Secrets:
    """A model sees each known value as a mask of its own, which can be turned back into it."""

    known: tuple[granted.Known, ...] = ()
    """These are pairs of a secret value and where it came from, longest value first."""
    taken_masks: frozenset[str] = frozenset()
    """The project's own files hold these texts, so they cannot serve as masks."""
    keys: Keys = field(default_factory=Keys, compare=False)

    @classmethod
    def from_config(cls, config: Config, root: Path, trusted: str | None = None) -> "Secrets":
        """Collect the API keys, and the secrets in the variables and files that `config` grants.

        Text that the commit `trusted` holds is no secret. By default that is the target's tip.
        """
        origins: dict[str, str] = {}
        for value, origin in granted.in_grants(config, root):
            origins.setdefault(value, origin)
        known = tuple(sorted(origins.items(), key=lambda item: -len(item[0])))
        secrets = cls(known, keys=Keys.of_user())
        if not (known or secrets.keys.placeholders()):
            return secrets
        git = Git(root)
        commit = commit_of(git, trusted or config.target or "HEAD") or commit_of(git, "HEAD")
        return secrets._without_text_of(git, commit) if commit else secrets

    def without_api_keys(self) -> "Secrets":
        """Leave out gitteam's own credentials, which no other machine may learn."""
        return replace(self, keys=Keys())

    @cached_property
    def masks(self) -> dict[str, granted.Known]:
        """Map each mask to what it hides. A mask says nothing of the value, and outlasts a run."""
        masks = {}
        numbers = Counter[str]()
        for value, origin in self.known:
            numbers[origin] += 1
            choices = (_mask_for(f"{origin} {numbers[origin]} {attempt}") for attempt in count())
            free = (mask for mask in choices if mask not in self.taken_masks and mask not in masks)
            masks[next(free)] = value, origin
        return masks

    def encoded(self) -> dict[bytes, granted.Known]:
        """Map the bytes of each value, as a UTF-8 or a UTF-16 file holds them, to its pair."""
        encoded = {}
        for value, origin in (*self.keys.current().items(), *self.known):
            encoded[value.encode(errors="surrogateescape")] = value, origin
            if value.isascii():  # With a NUL between its letters, it matches either byte order.
                encoded["\0".join(value).encode()] = value, origin
        return encoded

    def masks_in(self, text: str) -> Iterator[str]:
        return (found[0] for found in _MASK.finditer(text) if found[0] in self.masks)

    def redact_known(self, text: str) -> str:
        """Mask only known values, so that a model can still edit code that looks like a token."""
        for mask, (value, _) in self.masks.items():
            text = text.replace(value, mask)
        return self.keys.redact(text, REDACTED)

    def restore(self, text: str) -> str:
        """Undo `redact_known`."""
        return _MASK.sub(lambda found: self.masks.get(found[0], (found[0],))[0], text)

    def redact(self, text: str) -> str:
        """Redact known values and anything that looks like a credential, for logs."""
        for value, _ in self.known:
            text = text.replace(value, REDACTED)
        return redact_by_format(self.keys.redact(text, REDACTED), REDACTED)

    def _without_text_of(self, git: Git, commit: str) -> "Secrets":
        texts = [*(value for value, _ in self.known), *self.masks, *self.keys.placeholders()]
        held = texts_in_commit(git, commit, texts)
        self.keys.forget(held)
        known = tuple(pair for pair in self.known if pair[0] not in held)
        return Secrets(known, frozenset(held & self.masks.keys()), self.keys)


def _mask_for(name: str) -> str:
    return f"[redacted:{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}]"
