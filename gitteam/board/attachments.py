"""Keeps the pictures and files that go with a goal. They are never in the board's history."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from gitteam.git.repo import Repo
from gitteam.paths import TeamPaths
from gitteam.storage import write_atomically

TEXT = "text/plain"
PDF = "application/pdf"
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": PDF,
}


@dataclass(frozen=True)
class Attachment:
    name: str
    data: bytes

    @property
    def media_type(self) -> str:
        """Go by the content, because a model's API refuses a picture whose type is wrong."""
        if self.data.startswith(b"RIFF") and self.data[8:12] == b"WEBP":
            return "image/webp"
        kinds = (kind for start, kind in _SIGNATURES.items() if self.data.startswith(start))
        return next(kinds, TEXT)

    @property
    def key(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def store(repo: Repo, attachment: Attachment) -> None:
    write_atomically(_path(repo, attachment.key), attachment.data)


def read(repo: Repo, key: str, name: str) -> Attachment | None:
    """Return None if the stored copy was deleted or is damaged."""
    try:
        attachment = Attachment(name, _path(repo, key).read_bytes())
    except FileNotFoundError:
        return None
    return attachment if attachment.key == key else None


def _path(repo: Repo, key: str) -> Path:
    return TeamPaths(repo).shared / "attachments" / key
