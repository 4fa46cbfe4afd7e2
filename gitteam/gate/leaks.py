"""Finds the secrets that a change adds, and masks that stand in place of real text. It blocks.

Whole files are searched, a piece at a time. A diff would cost many times their size in memory, and
would not show that a changed line is part of a private key.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from gitteam.gate.candidate import Change
from gitteam.gate.message import commit_message
from gitteam.git.diffs import ChangedFile
from gitteam.git.held_text import texts_in_commit
from gitteam.git.repo import Repo
from gitteam.git.streams import CHUNK_BYTES, blob_reader
from gitteam.secrets import Secrets
from gitteam.secrets.scan import TOO_MANY, Found, scan
from gitteam.text import one_line

_MOST_LOOKED_UP = 500
_LFS_POINTER = re.compile(rb"version \S{0,50}/spec/v1\noid sha256:([0-9a-f]{64})\n")


@dataclass(frozen=True)
class LeakCheck:
    repo: Repo
    secrets: Secrets

    def leaks(self, change: Change, files: Sequence[ChangedFile]) -> list[str]:
        """Say where the change adds a secret. Text that its base already holds is none."""
        places = [("the commit message", self._in_text(commit_message(change.submission)))]
        places += [(file.path, self._in_text(file.path)) for file in files if file.status == "A"]
        places += self._in_blobs((file.path, file.new_blob) for file in files)
        new = {text for _, found in places for text in found}
        if not new:
            return []
        for _, found in self._in_blobs((file.path, file.old_blob) for file in files):
            new -= found.keys() - {TOO_MANY}
        if len(new) <= _MOST_LOOKED_UP:
            new -= texts_in_commit(self.repo.git, change.fork, new)
        leaks = (
            f"{one_line(self.secrets.redact(place), 200)} holds {kind}"
            for place, found in places
            for text, kind in found.items()
            if text in new
        )
        return list(dict.fromkeys(leaks))

    def _in_text(self, text: str) -> Found:
        return scan(self.secrets, [text.encode(errors="replace")])

    def _in_blobs(self, blobs: Iterable[tuple[str, str | None]]) -> Iterator[tuple[str, Found]]:
        with blob_reader(self.repo.git) as chunks:
            for path, blob in blobs:
                if blob and (found := scan(self.secrets, self._with_lfs_content(chunks(blob)))):
                    yield path, found

    def _with_lfs_content(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """If the blob points to a file in Git LFS, go on with that file, which a push uploads."""
        first = next(chunks, b"")
        yield first
        yield from chunks
        if pointer := _LFS_POINTER.match(first):
            name = pointer[1].decode()
            stored = self.repo.common_dir / "lfs/objects" / name[:2] / name[2:4] / name
            if stored.is_file():
                with stored.open("rb") as file:
                    yield from iter(partial(file.read, CHUNK_BYTES), b"")
