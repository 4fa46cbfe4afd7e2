"""Finds the secrets that a change adds, and masks that stand in place of real text. It blocks.

Whole files are searched, a piece at a time. A diff would cost many times their size in memory, and
would not show that a changed line is part of a private key.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gitteam.gate.candidate import Change
from gitteam.gate.message import commit_message
from gitteam.git.command import Git
from gitteam.git.diffs import ChangedFile
from gitteam.git.held_text import texts_in_commit
from gitteam.git.streams import blob_reader
from gitteam.secrets import Secrets
from gitteam.secrets.scan import TOO_MANY, Found, scan
from gitteam.text import one_line

_MOST_LOOKED_UP = 500


@dataclass(frozen=True)
class LeakCheck:
    git: Git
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
            new -= texts_in_commit(self.git, change.fork, new)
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
        with blob_reader(self.git) as chunks:
            for path, blob in blobs:
                if blob and (found := scan(self.secrets, chunks(blob))):
                    yield path, found
